#include "tools/tenon/files.h"

#include "tools/tenon/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 1 << 16, MOST_TEMPORARY_NAMES = 100, TEMPORARY_SUFFIX_SIZE = 48 };

static exit_status cannot(const char *verb, const char *path, int cause) {
    return complain(STATUS_FAILURE, "cannot %s %s: %s", verb, path, strerror(cause));
}

/* Those that return an int give 0 or a value of errno. */
static int read_to_end(FILE *file, unsigned char **data, size_t *size) {
    for (size_t capacity = FIRST_CAPACITY; capacity; capacity *= 2) {
        unsigned char *grown = realloc(*data, capacity);
        if (!grown)
            break;
        *data = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        if (*size < capacity)
            return ferror(file) ? errno : 0;
    }
    return ENOMEM;
}

exit_status read_whole_file(const char *path, unsigned char **data, size_t *size) {
    *data = NULL;
    *size = 0;
    FILE *file = open_file(path, "rb");
    if (!file)
        return cannot("read", path, errno);
    int cause = read_to_end(file, data, size);
    fclose(file);
    return cause ? cannot("read", path, cause) : STATUS_SUCCESS;
}

static int write_and_close(FILE *file, const bytes *pieces, size_t count) {
    bool written = true;
    for (size_t i = 0; written && i < count; i++)
        written = !pieces[i].size || fwrite(pieces[i].data, pieces[i].size, 1, file) == 1;
    int cause = written && flush_to_disk(file) ? 0 : errno;
    return fclose(file) == 0 || cause ? cause : errno;
}

static int write_beside(const char *path, char *temporary, const bytes *pieces, size_t count) {
    FILE *file = NULL;
    for (int attempt = 0; !file; attempt++) {
        snprintf(temporary, strlen(path) + TEMPORARY_SUFFIX_SIZE, "%s.%ld-%d.partial", path,
                 process_number(), attempt);
        file = create_new_file(temporary);
        if (!file && (errno != EEXIST || attempt == MOST_TEMPORARY_NAMES))
            return errno;
    }
    int cause = write_and_close(file, pieces, count);
    if (!cause && !replace_file(temporary, path))
        cause = errno;
    if (cause)
        remove_file(temporary);
    return cause;
}

exit_status write_whole_file(const char *path, const bytes *pieces, size_t count) {
    char *temporary = malloc(strlen(path) + TEMPORARY_SUFFIX_SIZE);
    int cause = temporary ? write_beside(path, temporary, pieces, count) : ENOMEM;
    free(temporary);
    return cause ? cannot("write", path, cause) : STATUS_SUCCESS;
}

exit_status write_named_file(const char *path, bytes content) {
    if (!is_special_file(path))
        return write_whole_file(path, &content, 1);
    FILE *file = open_file(path, "wb");
    int cause = file ? write_and_close(file, &content, 1) : errno;
    return cause ? cannot("write", path, cause) : STATUS_SUCCESS;
}

exit_status make_folders(const char *path) {
    size_t length = strlen(path);
    char *parent = calloc(length + 1, 1);
    if (!parent)
        return cannot("create", path, ENOMEM);
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (path[i] == '/' || path[i] == '\\'))
            make_folder(parent); /* If this matters, the last call fails too. */
        parent[i] = path[i];
    }
    free(parent);
    return make_folder(path) ? STATUS_SUCCESS : cannot("create", path, errno);
}
