/* A table has rows and columns, and an input may have any rank. */
#ifndef TENON_TOOLS_TENON_CSV_SHAPE_H
#define TENON_TOOLS_TENON_CSV_SHAPE_H

#include "tools/tenon/shape.h"

typedef enum table_fit { NO_FIT, ONE_FIT, MANY_FITS } table_fit;

/* The rows make up the first dimensions, and the columns the rest. */
table_fit fit_table(int64_t rows, int64_t columns, const tenon_value_info *wanted, shape *result);

#endif
