/* NumPy's .npy format: versions 1 to 3, in either element order and either byte order. */
#ifndef TENON_TOOLS_TENON_NPY_H
#define TENON_TOOLS_TENON_NPY_H

#include "tools/tenon/files.h"

#include <stdbool.h>

bool is_npy(bytes content);
/* `path` is for complaints. */
exit_status parse_npy(const char *path, bytes content, tenon_tensor **tensor);
/* Any dtype but bfloat16, which the format lacks. */
exit_status write_npy(const char *path, const tenon_tensor *tensor);

#endif
