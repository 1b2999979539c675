/* Preloaded, it moves the system's files that the probe reads under the folder RIG_ROOT. So a test
 * can stage PCI devices or a container, and sees nothing of the real machine's GPUs and toolkits.
 */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const char *staged(const char *path, char moved[PATH_MAX]) {
    static const char *const prefixes[] = {
        "/sys/bus/pci",    "/sys/firmware/efi", "/proc/driver/nvidia", "/proc/sys/kernel/osrelease",
        "/dev/nvidia",     "/.dockerenv",       "/run/.containerenv",  "/.singularity.d",
        "/etc/ld.so.cache"};
    const char *root = getenv("RIG_ROOT");
    bool listed = strcmp(path, "/dev") == 0 || strcmp(path, "/usr/local") == 0;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        listed = listed || starts_with(path, prefixes[i]);
    if (!root || !listed)
        return path;
    snprintf(moved, PATH_MAX, "%s%s", root, path);
    return moved;
}

/* A staged device file that holds a number refuses to open, with that errno. Modes would not stop
 * root. */
static int refusal(int file) {
    char text[8] = "";
    return pread(file, text, sizeof text - 1, 0) > 0 ? (int)strtol(text, NULL, 10) : 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int open(const char *path, int flags, ...) {
    char moved[PATH_MAX];
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
    va_end(arguments);
    int file = openat(AT_FDCWD, staged(path, moved), flags, mode);
    int error = file >= 0 && starts_with(path, "/dev/nvidia") ? refusal(file) : 0;
    if (!error)
        return file;
    close(file);
    errno = error;
    return -1;
}

int access(const char *path, int mode) {
    char moved[PATH_MAX];
    return faccessat(AT_FDCWD, staged(path, moved), mode, 0);
}

int scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
            int (*compare)(const struct dirent **, const struct dirent **)) {
    char moved[PATH_MAX];
    return scandirat(AT_FDCWD, staged(path, moved), entries, filter, compare);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
