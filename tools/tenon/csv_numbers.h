/* What a cell of a table holds. None of this depends on the locale. */
#ifndef TENON_TOOLS_TENON_CSV_NUMBERS_H
#define TENON_TOOLS_TENON_CSV_NUMBERS_H

#include "tools/tenon/csv_cells.h"
#include "tools/tenon/elements.h"

typedef enum cell_kind {
    EMPTY_CELL,
    WORD_CELL,     /* such as a column's name */
    DOUBTFUL_CELL, /* a value, but no number: 5%, $5, a date, #N/A */
    /* The rest are numbers. */
    PLAIN_NUMBER,  /* the same under either decimal mark, such as 12 */
    POINT_NUMBER,  /* 1.5 or 1,234,567 */
    COMMA_NUMBER,  /* 1,5 or 1.234.567 */
    EITHER_NUMBER, /* 1,234 or 1.234 */
} cell_kind;

cell_kind classify_cell(cell text);

static inline bool is_number(cell_kind kind) {
    return kind >= PLAIN_NUMBER;
}

/* Reads a number whose decimal mark is '.' or ','. With `as_integer` it fails unless that is whole,
 * and loses no digit of one that is spelt like 1.5E+18. */
bool read_number(cell text, char decimal_mark, bool as_integer, number *result);

#endif
