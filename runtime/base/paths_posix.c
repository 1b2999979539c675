/* Looking around a POSIX system: folders, device files and what is loaded. */
#include "runtime/base/platform.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

tn_access tn_device_file_access(const char *path) {
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        close(file);
        return TN_ACCESS_OK;
    }
    return errno == EACCES  ? TN_ACCESS_DENIED
           : errno == EPERM ? TN_ACCESS_BLOCKED
                            : TN_ACCESS_MISSING;
}

bool tn_path_resolve(const char *path, char resolved[TN_PATH_BYTES]) {
    return realpath(path, resolved);
}

/* alphasort would follow the locale. */
static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

void tn_folder_list(const char *folder, const char *prefix, tn_folder_visitor visit, void *user) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, by_name);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char path[TN_PATH_BYTES];
        if (strncmp(name, prefix, strlen(prefix)) == 0 && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0 &&
            snprintf(path, sizeof path, "%s/%s", folder, name) < TN_PATH_BYTES)
            visit(user, path, name);
        free(entries[i]);
    }
    free(entries);
}

int64_t tn_folder_capacity(const char *folder) {
    struct statvfs facts;
    return statvfs(folder, &facts) == 0 ? (int64_t)(facts.f_blocks * facts.f_frsize) : 0;
}

bool tn_library_is_loaded(const char *name) {
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
}
