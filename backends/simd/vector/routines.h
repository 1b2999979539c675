/* The vector routines: leaf loops over fp32 data, which know nothing of tensors or threads. They
 * are written once, over vec.h, and compiled into one table for each instruction set. */
#ifndef TENON_SIMD_ROUTINES_H
#define TENON_SIMD_ROUTINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SIMD_TILE_ROWS = 6,        /* rows of a product that are held in registers together */
    SIMD_MAX_LANES = 16,       /* also the number of floats in a cache line */
    SIMD_MAX_PANEL_WIDTH = 64, /* a multiple of every table's panel_width */
    SIMD_TOKEN_ROWS = 3,       /* queries that go through keys or values together */
    SIMD_MAX_PATCH = 6,        /* side of the largest input patch of a Winograd tile */
};

typedef enum simd_function_kind {
    SIMD_IDENTITY,
    SIMD_CLIP,         /* to [alpha, beta] */
    SIMD_AFFINE,       /* alpha * x + beta */
    SIMD_LEAKY_RELU,   /* slope alpha */
    SIMD_HARD_SIGMOID, /* alpha * x + beta, clipped to [0, 1] */
    SIMD_HARD_SWISH,
    SIMD_SIGMOID,
    SIMD_SILU,
    SIMD_TANH,
    SIMD_GELU,
    SIMD_GELU_TANH,
    SIMD_ERF,
    SIMD_EXP,
    SIMD_POWER, /* by alpha: one half, or small, whole and positive */
    SIMD_LOG,
    SIMD_SOFTPLUS,
    SIMD_ELU, /* below zero, alpha * (e^(beta * x) - 1), for beta > 0 */
    SIMD_SIN,
    SIMD_COS,
    SIMD_ASIN,
    SIMD_ACOS,
    SIMD_ATAN,
    SIMD_SQRT,
    SIMD_RECIPROCAL,
    SIMD_NEGATE,
    SIMD_ABS,
} simd_function_kind;

typedef struct simd_function {
    simd_function_kind kind;
    float alpha, beta;
} simd_function;

typedef enum simd_operator {
    SIMD_ADD,
    SIMD_SUBTRACT,
    SIMD_MULTIPLY,
    SIMD_DIVIDE,
    SIMD_MAXIMUM,
    SIMD_MINIMUM,
    SIMD_PRELU, /* the second operand is the slope below zero */
} simd_operator;

/* Rows of floats that start `stride` floats apart. */
typedef struct simd_matrix {
    const float *data;
    size_t rows, columns, stride;
} simd_matrix;

typedef struct simd_operand {
    const float *data;
    size_t stride; /* from row to row */
    bool repeats;  /* one value stands for its whole row */
} simd_operand;

/* out = activation(result + bias + residual). The residual is laid out like `out`, and may be
 * `out` itself. The bias has one value a column. Either may be NULL. */
typedef struct simd_epilogue {
    const float *bias;
    const float *residual;
    simd_function activation;
} simd_epilogue;

/* Some rows times one packed panel. A row is read in place, as `segments` runs of `depth` floats
 * that start at rows[i] + offsets[s]: one run for a matrix, several for a convolution's window. */
typedef struct simd_product {
    const float *const *rows;
    size_t row_count;
    const size_t *offsets;
    size_t segments, depth;
    const float *panel; /* [segments * depth][columns, rounded up to whole vectors] */
    size_t columns;     /* at most panel_width */
    const float *ahead; /* what the caller needs next: brought into the cache meanwhile */
    size_t ahead_count;
    simd_epilogue epilogue;
    float *out;
    size_t out_stride;
} simd_product;

/* How a window slides along one axis of an image. */
typedef struct simd_axis {
    size_t input, output, kernel, stride, dilation, pad;
} simd_axis;

/* One output row of a window that slides over each channel of a channels-last image. */
typedef struct simd_window_row {
    simd_axis y, x;
    size_t channels, row;
    const float *image;
    const float *weights; /* [y.kernel][x.kernel][channels] */
    simd_epilogue epilogue;
    float *out;
} simd_window_row;

/* The outputs of a Winograd tile: 2x2, 2x4 or 4x4 pixels. It reads a patch 2 pixels higher and
 * wider, and has a plane for each pixel of that. */
typedef struct simd_tile_size {
    size_t height, width;
} simd_tile_size;

/* The products of one Winograd tile, and the pixels that they turn into. */
typedef struct simd_winograd_tile {
    simd_tile_size size;
    const float *planes; /* each has `channels` floats */
    size_t plane_stride;
    size_t height, width; /* the part of the tile that lies inside the image */
    size_t channels;
    simd_epilogue epilogue;
    float *out;
    size_t row_stride, pixel_stride;
} simd_winograd_tile;

typedef struct simd_layer_norm {
    const float *scale, *bias; /* either may be NULL */
    float epsilon;
    bool uncentred; /* the mean counts as 0 */
} simd_layer_norm;

/* How one query's products become scores, as ops/attention/attention.h says. */
typedef struct simd_scoring {
    const float *mask, *relative; /* either may be NULL */
    bool mask_repeats;
    float scale, softcap, fill;
} simd_scoring;

/* A few queries, and the keys or the values that they share. */
typedef struct simd_token_block {
    simd_matrix shared;
    const float *ahead; /* the next such matrix: brought into the cache meanwhile */
    size_t count;       /* at most SIMD_TOKEN_ROWS */
    const float *in[SIMD_TOKEN_ROWS];
    float *out[SIMD_TOKEN_ROWS];
} simd_token_block;

/* Wherever an output has the shape of an input, it may be that input. */
typedef struct simd_routines {
    size_t lanes;
    size_t panel_width; /* columns in a full panel */
    size_t panel_depth; /* rows of a panel worth keeping in the cache at one time */

    void (*multiply)(const simd_product *product);
    /* Copies a matrix into rows of whole vectors, padded with zeros. */
    void (*pack)(simd_matrix in, float *panel);
    /* The same for its transpose. Column c * taps + t of `in` becomes row t * channels + c, which
     * puts a filter into channels-last order; one tap is a plain transpose. */
    void (*pack_transposed)(simd_matrix in, size_t taps, float *panel);
    void (*transpose)(simd_matrix in, float *out, size_t out_stride);

    /* `out` has the stride of `in`. */
    void (*map)(const simd_function *function, simd_matrix in, float *out);
    void (*combine)(simd_operator op, const simd_operand *a, const simd_operand *b, size_t rows,
                    size_t columns, float *out);

    /* The SIMD_MAXIMUM or SIMD_MINIMUM of each column. */
    void (*extremes)(simd_operator op, simd_matrix in, float *out);
    /* out[i] = window i . weights. It has a segment at each of the offsets from row i. */
    void (*dot_windows)(simd_matrix in, const size_t *offsets, size_t segments,
                        const float *weights, float *out);

    /* These three work on each row. `out` has the stride of `in`. */
    void (*layer_norm)(const simd_layer_norm *norm, simd_matrix in, float *out);
    void (*softmax)(simd_matrix in, float *out);
    void (*log_softmax)(simd_matrix in, float *out);
    float (*sum)(const float *x, size_t count);
    /* The sum of the rows, each times its weight unless `weights` is NULL, over `divisor`. */
    void (*sum_rows)(simd_matrix in, const float *weights, float divisor, float *out);

    /* Turns products into scores, and returns the largest. */
    float (*score)(const simd_scoring *scoring, float *row, size_t count);
    /* Turns scores into e^(score - largest), and returns their sum. */
    float (*exponentiate)(float *row, size_t count, float largest);
    /* out[r][j] = in[r] . row j */
    void (*dot_keys)(const simd_token_block *block);
    /* out[r] = the sum of in[r][j] * row j */
    void (*mix_values)(const simd_token_block *block);
    /* out = a * x + sign * b * y; `out` overlaps no input */
    void (*add_products)(const float *a, const float *x, const float *b, const float *y, float sign,
                         size_t count, float *out);

    void (*depthwise)(const simd_window_row *row);
    void (*max_pool)(const simd_window_row *row);

    /* Transforms 3x3 filters, given as [9][count] with count in whole vectors, into planes. */
    void (*winograd_filters)(simd_tile_size size, const float *filters, size_t count, float *planes,
                             size_t plane_stride);
    /* Transforms a patch of pixels into planes, writing whole vectors. */
    void (*winograd_input)(simd_tile_size size, const float *const *pixels, size_t channels,
                           float *planes, size_t plane_stride);
    void (*winograd_output)(const simd_winograd_tile *tile);
} simd_routines;

extern const simd_routines simd_routines_avx2, simd_routines_avx512, simd_routines_neon;

static inline bool simd_is_amd(void) {
#if defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32)
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

/* Memory serves several short streams faster than one long one, except to AMD's AVX-512 cores. */
static inline bool simd_prefers_streams(size_t lanes) {
    return lanes < SIMD_MAX_LANES || !simd_is_amd();
}

static inline size_t simd_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t simd_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t simd_divide_up(size_t a, size_t b) {
    return (a + b - 1) / b;
}

static inline size_t simd_round_up(size_t a, size_t multiple) {
    return simd_divide_up(a, multiple) * multiple;
}

/* Steps through an optional array. */
static inline const float *simd_advance(const float *data, size_t count) {
    return data ? data + count : NULL;
}

/* The epilogue of the part of an output that starts `offset` floats in, at `column`. */
static inline simd_epilogue simd_epilogue_at(const simd_epilogue *whole, size_t offset,
                                             size_t column) {
    return (simd_epilogue){simd_advance(whole->bias, column), simd_advance(whole->residual, offset),
                           whole->activation};
}

#endif
