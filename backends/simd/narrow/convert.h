/* Conversions between float32 and narrower types. */
#ifndef TENON_SIMD_NARROW_CONVERT_H
#define TENON_SIMD_NARROW_CONVERT_H

#include "backends/simd/narrow/ivec.h"

#include <string.h>

/* A true division: multiplying by the reciprocal would round some halves the other way. */
VEC_INLINE void quantize_vector(const void *in, simd_byte_format format, void *out) {
    const vec steps = vec_div(vec_load(in), vec_set(format.scale));
    const vec raised = VEC_INTRINSIC(max_ps)(steps, vec_set(-(float)format.zero)); /* NaN too */
    const vec held = VEC_INTRINSIC(min_ps)(raised, vec_set((float)(UINT8_MAX - format.zero)));
    const ivec whole = ivec_add(VEC_INTRINSIC(cvtps_epi32)(held), ivec_set(format.zero));
    ivec_store_bytes(out, ivec_xor(whole, ivec_set(format.flip)));
}

VEC_INLINE void dequantize_vector(const void *in, simd_byte_format format, void *out) {
    const ivec whole =
        ivec_xor(VEC_INTRINSIC(cvtepu8_epi32)(LOAD_QUARTER(in)), ivec_set(format.flip));
    const vec steps = ivec_to_floats(ivec_sub(whole, ivec_set(format.zero)));
    vec_store(out, vec_mul(steps, vec_set(format.scale)));
}

VEC_INLINE void to_float16_vector(const void *in, simd_byte_format format, void *out) {
    (void)format;
    STORE_HALF(out, VEC_INTRINSIC(cvtps_ph)(vec_load(in), _MM_FROUND_TO_NEAREST_INT));
}

VEC_INLINE void from_float16_vector(const void *in, simd_byte_format format, void *out) {
    (void)format;
    vec_store(out, VEC_INTRINSIC(cvtph_ps)(LOAD_HALF(in)));
}

/* Rounds halves to even. A NaN is replaced first, since rounding could carry it into the sign. */
VEC_INLINE void to_bfloat16_vector(const void *in, simd_byte_format format, void *out) {
    (void)format;
    const vec x = vec_load(in), quiet = IVEC_AS_VEC(ivec_set(0x7FC00000));
    const ivec bits = IVEC_WHOLE(castps)(vec_select(vec_is_nan(x), quiet, x));
    const ivec odd = IVEC_WHOLE (and)(VEC_INTRINSIC(srli_epi32)(bits, 16), ivec_set(1));
    const ivec rounded = ivec_add(bits, ivec_add(odd, ivec_set(0x7FFF)));
    ivec_store_shorts(out, VEC_INTRINSIC(srli_epi32)(rounded, 16));
}

VEC_INLINE void from_bfloat16_vector(const void *in, simd_byte_format format, void *out) {
    (void)format;
    const ivec bits = VEC_INTRINSIC(cvtepu16_epi32)(LOAD_HALF(in));
    vec_store(out, IVEC_AS_VEC(VEC_INTRINSIC(slli_epi32)(bits, 16)));
}

/* The last elements go through a buffer, so that they get the same instructions. */
#define DEFINE_CONVERSION(name, in_size, out_size)                                                 \
    static void name(const void *in, size_t count, simd_byte_format format, void *out) {           \
        const char *from = in;                                                                     \
        char *to = out;                                                                            \
        for (; count >= VEC_LANES; count -= VEC_LANES) {                                           \
            name##_vector(from, format, to);                                                       \
            from += (size_t)VEC_LANES * (in_size);                                                 \
            to += (size_t)VEC_LANES * (out_size);                                                  \
        }                                                                                          \
        float rest[VEC_LANES] = {0};                                                               \
        memcpy(rest, from, count * (in_size));                                                     \
        name##_vector(rest, format, rest);                                                         \
        memcpy(to, rest, count * (out_size));                                                      \
    }
DEFINE_CONVERSION(quantize, 4, 1)
DEFINE_CONVERSION(dequantize, 1, 4)
DEFINE_CONVERSION(to_float16, 4, 2)
DEFINE_CONVERSION(from_float16, 2, 4)
DEFINE_CONVERSION(to_bfloat16, 4, 2)
DEFINE_CONVERSION(from_bfloat16, 2, 4)

static void widen_range(const float *x, size_t count, float range[2]) {
    enum { CHAINS = 4, ROUND = CHAINS * VEC_LANES };
    vec least[CHAINS], most[CHAINS];
    for (int c = 0; c < CHAINS; c++) {
        least[c] = vec_set(range[0]);
        most[c] = vec_set(range[1]);
    }
    size_t i = 0;
    for (; i + ROUND <= count; i += ROUND) {
        VEC_UNROLL
        for (size_t c = 0; c < CHAINS; c++) {
            const vec some = vec_load(x + i + c * VEC_LANES);
            least[c] = VEC_INTRINSIC(min_ps)(some, least[c]);
            most[c] = VEC_INTRINSIC(max_ps)(some, most[c]);
        }
    }
    for (int c = 1; c < CHAINS; c++) {
        least[0] = VEC_INTRINSIC(min_ps)(least[c], least[0]);
        most[0] = VEC_INTRINSIC(max_ps)(most[c], most[0]);
    }
    range[0] = -vec_max_lanes(vec_sub(vec_zero(), least[0]));
    range[1] = vec_max_lanes(most[0]);
    for (; i < count; i++) {
        range[0] = x[i] < range[0] ? x[i] : range[0];
        range[1] = x[i] > range[1] ? x[i] : range[1];
    }
}

#endif
