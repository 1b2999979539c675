/* Finds the block of values in a sheet: its separator, and what stands above and beside it. */
#ifndef TENON_TOOLS_TENON_CSV_LAYOUT_H
#define TENON_TOOLS_TENON_CSV_LAYOUT_H

#include "tools/tenon/csv_numbers.h"

typedef struct row_summary {
    int64_t row;
    int64_t first, last; /* of the columns that are not empty; 0 if all are */
    int64_t filled, numbers, words;
    cell leading;   /* the cell in column `first` */
    bool counts_up; /* its cells are 0, 1, 2 and so on */
    bool has_fractions, has_unclosed_quote;
} row_summary;

typedef struct table {
    cell_reader body; /* its next row is the first of the values */
    int64_t rows, empty_rows;
    int64_t first_column, last_column, widest_row;
    row_summary header;    /* the row above the values, which may be a mere title; or zeros */
    row_summary first_row; /* of the values */
    bool header_has_more_rows;
    row_summary last_row;
    bool has_fractions, has_only_numbers;
    /* What every cell of the first column is. */
    bool first_has_numbers, first_has_integers, first_counts_rows, first_has_labels;
} table;

/* Obeys a "sep=" line, and otherwise takes the separator that yields the most numbers. */
cell_reader start_reading(const char *text, bool *separator_stated);
/* Reads the row that `reader` has entered. */
row_summary summarise_row(cell_reader *reader);

/* A table with no values has no rows. */
table find_table(cell_reader reader);
/* The same table, with its first row taken for the header. */
table behead_table(const table *whole);

#endif
