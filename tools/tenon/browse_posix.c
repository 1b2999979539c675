/* Looking through folders and into large files on POSIX systems. */
#include "tools/tenon/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

file_kind examine_file(const char *path, unsigned long long identity[2]) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return NO_FILE;
    identity[0] = facts.st_dev;
    identity[1] = facts.st_ino;
    if (S_ISDIR(facts.st_mode))
        return lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode) ? LINK_TO_FOLDER : FOLDER;
    return S_ISREG(facts.st_mode) ? PLAIN_FILE : OTHER_FILE;
}

bool list_folder(const char *path, void (*visit)(void *user, const char *path), void *user) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *slash = path[strlen(path) - 1] == '/' ? "" : "/";
        char entry[PATH_MAX];
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            snprintf(entry, sizeof entry, "%s%s%s", path, slash, name) < PATH_MAX)
            visit(user, entry);
        free(entries[i]);
    }
    free(entries);
    return count >= 0;
}

bool map_file(const char *path, void **data, size_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    *size = (size_t)lseek(file, 0, SEEK_END);
    *data = *size ? mmap(NULL, *size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    int cause = errno;
    close(file);
    errno = cause;
    return *data != MAP_FAILED;
}

void unmap_file(void *data, size_t size) {
    if (size)
        munmap(data, size);
}
