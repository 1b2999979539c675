/* Comparisons, and conversions to float32. These loops mix element sizes, and the compiler
 * vectorises them as well as hand-written code would. */
#ifndef TENON_SIMD_VECTOR_MASKS_H
#define TENON_SIMD_VECTOR_MASKS_H

#include "backends/simd/vector/routines.h"
#include "backends/simd/vector/vec.h"

#define HOLDS(a, b) (uint8_t)((((a) < (b)) & less) | (((a) == (b)) & equal) | (((a) > (b)) & more))

#define DEFINE_COMPARE(name, type)                                                                 \
    static void name(simd_relation relation, const type a[], const type b[], size_t count,         \
                     uint8_t *out) {                                                               \
        const int less = relation.less, equal = relation.equal, more = relation.greater;           \
        const type single = b[0];                                                                  \
        for (size_t i = 0; relation.single && i < count; i++)                                      \
            out[i] = HOLDS(a[i], single);                                                          \
        for (size_t i = 0; !relation.single && i < count; i++)                                     \
            out[i] = HOLDS(a[i], b[i]);                                                            \
    }

DEFINE_COMPARE(compare_floats, float)
DEFINE_COMPARE(compare_ints, int32_t)

static void convert_bytes(const uint8_t *x, uint8_t most, size_t count, float *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = (float)(x[i] < most ? x[i] : most);
}

#endif
