/* Tables of numbers, as spreadsheets, pandas, R and numpy.savetxt write them. */
#ifndef TENON_TOOLS_TENON_CSV_H
#define TENON_TOOLS_TENON_CSV_H

#include "tools/tenon/remark.h"

/* The tensor has the wanted dtype, and a shape that the wanted dimensions allow. On success `said`
 * tells what was read and what was left out. `*tensor` is to be freed, whatever the result. */
bool parse_csv(const char *text, const tenon_value_info *wanted, tenon_tensor **tensor,
               remark *said);

#endif
