#include "tools/tenon/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

shape shape_of(const tenon_tensor *tensor) {
    shape result = {.rank = tenon_tensor_rank(tensor)};
    for (int i = 0; i < result.rank; i++)
        result.dims[i] = tenon_tensor_dims(tensor)[i];
    return result;
}

bool same_shape(const shape *a, const shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

bool append_dimension(const char **text, shape *result) {
    const char *start = *text;
    int64_t size = 0;
    for (; **text >= '0' && **text <= '9'; ++*text) {
        if (size > (INT64_MAX - 9) / 10)
            return false;
        size = size * 10 + (**text - '0');
    }
    if (*text == start || result->rank == MAX_SHAPE_RANK)
        return false;
    result->dims[result->rank++] = size;
    return true;
}

bool parse_shape(const char *text, shape *result) {
    result->rank = 0;
    while (*text) {
        if (result->rank > 0 && !strchr("xX,", *text))
            return false;
        text += result->rank > 0;
        if (!append_dimension(&text, result))
            return false;
    }
    return true;
}

shape_text spell_shape(shape given) {
    shape_text result = {"["};
    size_t length = 1;
    for (int i = 0; i < given.rank; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   i ? ", " : "", given.dims[i]);
    result.text[length] = ']';
    return result;
}
