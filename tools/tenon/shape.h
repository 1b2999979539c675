/* Shapes as files and the command line give them. */
#ifndef TENON_TOOLS_TENON_SHAPE_H
#define TENON_TOOLS_TENON_SHAPE_H

#include <tenon/tenon.h>

#include <stdbool.h>

enum { MAX_SHAPE_RANK = 32 };

typedef struct shape {
    int rank;
    int64_t dims[MAX_SHAPE_RANK];
} shape;

shape shape_of(const tenon_tensor *tensor);
bool same_shape(const shape *a, const shape *b);

/* Reads the digits at `*text` as one more dimension, and moves past them. */
bool append_dimension(const char **text, shape *result);
/* Reads "1x128"; "" is the shape of a scalar. */
bool parse_shape(const char *text, shape *result);

/* `spell_shape(s).text` is like "[1, 128]" until the statement ends. */
typedef struct shape_text {
    char text[MAX_SHAPE_RANK * 22 + 3];
} shape_text;
shape_text spell_shape(shape given);

#endif
