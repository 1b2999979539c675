/* Single elements of any dtype, and exact conversion between dtypes. */
#ifndef TENON_TOOLS_TENON_ELEMENTS_H
#define TENON_TOOLS_TENON_ELEMENTS_H

#include "tools/tenon/remark.h"

/* `value` is always set, and rounded if need be. An integer also has its exact magnitude. */
typedef struct number {
    double value;
    bool is_integer;
    uint64_t magnitude;
} number;

number real_number(double value);
number whole_number(int64_t value);

/* As NumPy has it: 'f', 'i', 'u' or 'b'. */
char dtype_kind(tenon_dtype dtype);

number load_element(const tenon_tensor *tensor, int64_t index);
/* False if an integer would change, a fraction be lost or a finite number become infinite. */
bool store_element(tenon_tensor *tensor, int64_t index, number element);

typedef struct number_text {
    char text[32];
} number_text;
number_text spell_number(number element);

/* Replaces `*tensor` with a copy in `dtype`, or fails and leaves it. */
bool convert_tensor(tenon_dtype dtype, tenon_tensor **tensor, remark *said);

#endif
