/* NumPy's .npy format: versions 1 to 3, in either element order and either byte order. */
#ifndef TENON_TOOLS_TENON_NPY_H
#define TENON_TOOLS_TENON_NPY_H

#include "tools/tenon/files.h"
#include "tools/tenon/remark.h"

/* Enough of a file's start to judge its header by. */
enum { NPY_START_BYTES = 2048 };

bool is_npy(bytes content);
/* Whether the header is sound and accounts for a file of `file_size` bytes. */
bool check_npy_start(bytes start, uint64_t file_size, remark *said);
bool parse_npy(bytes content, tenon_tensor **tensor, remark *said);
/* Any dtype but bfloat16, which the format lacks. */
exit_status write_npy(const char *path, const tenon_tensor *tensor);

#endif
