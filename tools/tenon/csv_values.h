/* The cells of a table's block of values, as numbers. Each failure names its row and column. */
#ifndef TENON_TOOLS_TENON_CSV_VALUES_H
#define TENON_TOOLS_TENON_CSV_VALUES_H

#include "tools/tenon/csv_layout.h"

/* Checks that every cell is a number, and that together they leave no doubt about the mark. */
bool find_decimal_mark(const table *values, char *mark, remark *said);
/* For a table that has passed that check, and a tensor with an element for each cell. */
bool store_table(const table *values, char decimal_mark, tenon_tensor *tensor, remark *said);

#endif
