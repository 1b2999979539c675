/* NumPy's .npz format: a zip archive of .npy files. */
#ifndef TENON_TOOLS_TENON_NPZ_H
#define TENON_TOOLS_TENON_NPZ_H

#include "tools/tenon/files.h"
#include "tools/tenon/remark.h"

/* True of any zip archive. */
bool is_npz(bytes content);
bool npz_has_array(bytes archive, const char *name);
/* Fails, saying what the archive is instead, unless it has an array. Lists their names in `said`.
 */
bool list_npz(bytes archive, remark *said);
/* Unpacks only the array of that name, or else the archive's only one. */
bool parse_npz(bytes archive, const char *name, tenon_tensor **tensor, remark *said);

#endif
