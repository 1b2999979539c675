/* Reads a zip archive, such as a wheel or an .npz file, from memory. A function that gives text
 * gives NULL, or else why the archive or the member cannot be read. */
#ifndef TENON_TOOLS_TENON_ZIP_H
#define TENON_TOOLS_TENON_ZIP_H

#include "tools/tenon/files.h"

/* What the archive's list claims. */
typedef struct zip_member {
    char name[1024];
    uint64_t flags, method, checksum, size, packed_size, offset;
} zip_member;

const char *list_zip(bytes archive, void (*visit)(void *user, const zip_member *member),
                     void *user);
/* Unpacks only the first `size` bytes, which are at most the member's. */
const char *peek_member(bytes archive, const zip_member *member, unsigned char *start, size_t size);
/* `*unpacked` starts as NULL and is to be freed, whatever the result. */
const char *unpack_member(bytes archive, const zip_member *member, unsigned char **unpacked,
                          bytes *content);

/* `damage` is NULL if the member unpacked and matched its checksum; only then is there `content`.
 */
typedef void (*member_visitor)(void *user, const char *name, bytes content, const char *damage);
/* Unpacks each member in turn. */
const char *read_zip(bytes archive, member_visitor visit, void *user);

#endif
