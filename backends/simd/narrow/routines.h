/* Leaf loops over types narrower than float32: bytes, 4-bit weights and 16-bit floats. Like those
 * of vector/, they are written once and compiled into a table for each instruction set. */
#ifndef TENON_SIMD_NARROW_ROUTINES_H
#define TENON_SIMD_NARROW_ROUTINES_H

#include "backends/simd/vector/routines.h"

#include <stdint.h>
#include <tenon/tenon.h>

enum {
    SIMD_SIGN_BIT = 0x80, /* flipping it moves a byte by 128, between int8 and uint8 */
    SIMD_WORD_NIBBLES = 8,
};

/* A byte stands for ((byte ^ flip) - zero) * scale, so `zero` is unsigned whatever the dtype. */
typedef struct simd_byte_format {
    float scale;
    uint8_t zero, flip;
} simd_byte_format;

/* What a panel of bytes knows of its columns. Each array can be read in whole vectors. */
typedef struct simd_byte_columns {
    const int32_t *sums; /* of weight - zero */
    const int32_t *zeros;
    const float *scales;
} simd_byte_columns;

/* A further step of a panel, with the weights that could have made their own step saturate. */
typedef struct simd_byte_spill {
    int8_t weights[64];
    size_t step;
} simd_byte_spill;

/* Rows of bytes times one panel of signed ones. Step k multiplies the 32-bit word of `group` values
 * at rows[i] + shift + offsets[k], and the panel is [steps][columns, in whole vectors][group]. */
typedef struct simd_byte_product {
    const uint8_t *const *rows;
    size_t row_count, shift;
    const size_t *offsets;
    size_t steps;
    const int32_t *row_sums; /* NULL if every column's zero is 0 */
    float scale;
    int32_t zero;
    bool is_depthwise; /* a step has a value for each column, and an int32 weight less its zero */
    const int8_t *panel, *next_panel;
    const simd_byte_spill *spills;
    size_t spill_count;
    simd_byte_columns about;
    size_t columns;
    /* Floats are left for the caller to activate. Bytes take a clip, and no residual. */
    simd_epilogue epilogue;
    const simd_byte_format *result; /* NULL for floats */
    bool gives_sums;                /* as they are, in float64: no scale, and no epilogue */
    void *out;
    size_t out_stride;
} simd_byte_product;

/* Some pixels of a channels-last image. */
typedef struct simd_byte_patch {
    const uint8_t *first;
    size_t height, width, channels, y_step, x_step;
    uint8_t flip;
} simd_byte_patch;

/* One block of a panel of 4-bit weights, each stored as a signed number: the weight less 8. */
typedef struct simd_nibble_block {
    const uint32_t *words; /* [depth / 8, rounded up][panel_width] */
    const float *scales, *zeros;
    size_t depth;
} simd_nibble_block;

/* In a rounded row, this comes before each block's signed bytes. `offset` is -8 times their sum. */
typedef struct simd_rounded_block {
    float scale;
    int32_t offset;
} simd_rounded_block;

/* Rounded rows times a panel of 4-bit weights. A block of that has its scales, its zeros less 8 if
 * there are any, and words whose bytes hold weights k to k + 3 in their low halves, and the next
 * four in their high ones. */
typedef struct simd_rounded_product {
    const char *rows;
    size_t row_count, row_bytes, blocks, block_depth;
    const float *panel;
    bool has_zeros;
    size_t columns;
    const float *bias, *residual;
    float *out;
    size_t out_stride;
} simd_rounded_product;

typedef struct simd_byte_routines {
    size_t lanes, panel_width;
    size_t group;         /* 4 where bytes are multiplied as such, 2 where they are widened first */
    uint8_t row_offset;   /* SIMD_SIGN_BIT where the instruction wants signed rows, or else 0 */
    bool saturates;       /* it adds each pair of products in 16 bits */
    bool has_dot_product; /* one instruction adds four products to each sum */

    void (*multiply)(const simd_byte_product *product);
    /* Flips bytes into the values of a row. */
    void (*copy_values)(const uint8_t *from, size_t count, uint8_t flip, void *to);
    /* Each segment has `steps` adjacent words, and is read in whole vectors. `ones` has a 1 for
     * each of its values, and then zeros. */
    int32_t (*sum_row)(const uint8_t *row, const size_t *offsets, size_t segments, size_t steps,
                       const int8_t *ones);

    /* These two only where `group` is 4. A block's depth is a multiple of 16. */
    void (*round_row)(const float *x, size_t depth, size_t block_depth, char *row);
    void (*multiply_rounded)(const simd_rounded_product *product);
} simd_byte_routines;

typedef struct simd_narrow_routines {
    size_t panel_width;

    /* sums[panel_width] = x * panel, whose weights have this 16-bit dtype */
    void (*multiply_halves)(tenon_dtype dtype, const float *x, size_t depth, const uint16_t *panel,
                            float *sums);
    /* sums[panel_width] += x * block */
    void (*multiply_nibbles)(const simd_nibble_block *block, const float *x, float *sums);
    /* Writes `depth` rows of `width` floats, which is in whole vectors. */
    void (*expand_nibbles)(const simd_nibble_block *block, size_t width, float *panel);

    /* Widens range[0] and range[1] to hold x. NaN does not count. */
    void (*widen_range)(const float *x, size_t count, float range[2]);
    /* Between float32 and another type. `format` is for the bytes. */
    void (*quantize)(const void *in, size_t count, simd_byte_format format, void *out);
    void (*dequantize)(const void *in, size_t count, simd_byte_format format, void *out);
    void (*to_float16)(const void *in, size_t count, simd_byte_format format, void *out);
    void (*from_float16)(const void *in, size_t count, simd_byte_format format, void *out);
    void (*to_bfloat16)(const void *in, size_t count, simd_byte_format format, void *out);
    void (*from_bfloat16)(const void *in, size_t count, simd_byte_format format, void *out);

    /* In these three, `out` may be an input. */
    void (*look_up)(const uint8_t *table, const uint8_t *x, size_t count, uint8_t *out);
    /* SIMD_ADD or SIMD_MULTIPLY. The formats are those of x, y and `out`. */
    void (*combine_bytes)(simd_operator op, const simd_byte_format formats[3], const uint8_t *x,
                          const uint8_t *y, size_t count, uint8_t *out);
    /* out = x * factor + shift in each row, in steps. The formats are those of x and `out`. */
    void (*rescale)(const simd_byte_format formats[2], const float *factor, const float *shift,
                    const uint8_t *x, size_t rows, size_t columns, uint8_t *out);
    /* For each channel. */
    void (*largest_bytes)(const simd_byte_patch *patch, uint8_t *out);
} simd_narrow_routines;

extern const simd_narrow_routines simd_narrow_avx2, simd_narrow_avx512, simd_narrow_neon;
extern const simd_byte_routines simd_bytes_avx2, simd_bytes_pairs_avx2, simd_bytes_vnni_avx2,
    simd_bytes_avx512, simd_bytes_vnni, simd_bytes_neon, simd_bytes_dotprod;

/* The best that the CPU and TENON_MAX_ISA allow, once the backend has started. */
const simd_narrow_routines *simd_narrow_isa(void);
/* The same for products of bytes. */
const simd_byte_routines *simd_byte_isa(bool may_saturate);
/* The same for rounded rows, whose products with 4-bit weights cannot saturate. */
const simd_byte_routines *simd_rounded_isa(void);

#endif
