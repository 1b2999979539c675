/* Whole files. Each function complains of its own failures. */
#ifndef TENON_TOOLS_TENON_FILES_H
#define TENON_TOOLS_TENON_FILES_H

#include "tools/common/messages.h"

typedef struct bytes {
    const void *data;
    size_t size;
} bytes;

/* Reads a file or a pipe to its end. `*data` is to be freed, whatever the result. */
exit_status read_whole_file(const char *path, unsigned char **data, size_t *size);
/* The file appears with all its pieces or not at all. */
exit_status write_whole_file(const char *path, const bytes *pieces, size_t count);
/* For a path that the user typed: the same, but it writes through a link or to a device. */
exit_status write_named_file(const char *path, bytes content);
/* Makes a folder and those above it. */
exit_status make_folders(const char *path);

#endif
