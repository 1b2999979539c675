/* Reads a zip archive, such as a wheel, from memory. */
#ifndef TENON_TOOLS_TENON_ZIP_H
#define TENON_TOOLS_TENON_ZIP_H

#include "tools/tenon/files.h"

/* `damage` is NULL if the member unpacked and matched its checksum; only then is there `content`.
 */
typedef void (*member_visitor)(void *user, const char *name, bytes content, const char *damage);

/* Gives NULL, or why the archive as a whole cannot be read. */
const char *read_zip(bytes archive, member_visitor visit, void *user);

#endif
