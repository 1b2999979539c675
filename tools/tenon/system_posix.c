#include "tools/tenon/system.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

long process_number(void) {
    return getpid();
}

FILE *create_new_file(const char *path) {
    return fopen(path, "wbx");
}

bool flush_to_disk(FILE *file) {
    return fflush(file) == 0 && (fsync(fileno(file)) == 0 || errno == EINVAL);
}

bool replace_file(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void remove_file(const char *path) {
    unlink(path);
}

bool make_folder(const char *path) {
    struct stat status;
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return false;
}

bool is_special_file(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool same_file_name(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool is_device_name(const char *name) {
    (void)name;
    return false;
}
