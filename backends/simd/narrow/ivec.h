/* Vectors of 32-bit integers, with as many lanes as vec has. */
#ifndef TENON_SIMD_NARROW_IVEC_H
#define TENON_SIMD_NARROW_IVEC_H

#include "backends/simd/narrow/routines.h"
#include "backends/simd/vector/vec.h"

enum { PANEL_WIDTH = PANEL_VECTORS * VEC_LANES };

#if VEC_LANES == 16
typedef __m512i ivec;
#define IVEC_WHOLE(name) _mm512_##name##_si512
#define IVEC_AS_VEC _mm512_castsi512_ps
/* Half and a quarter of a vector's bytes. */
#define LOAD_HALF(from) _mm256_loadu_si256((const __m256i *)(from))
#define STORE_HALF(to, x) _mm256_storeu_si256((__m256i *)(to), x)
#define LOAD_QUARTER(from) _mm_loadu_si128((const __m128i *)(from))

/* These two take lanes that fit the narrower unsigned type. */
VEC_INLINE void ivec_store_shorts(void *to, ivec x) {
    STORE_HALF(to, _mm512_cvtepi32_epi16(x));
}

VEC_INLINE void ivec_store_bytes(void *to, ivec x) {
    _mm_storeu_si128(to, _mm512_cvtepi32_epi8(x));
}
#else
typedef __m256i ivec;
#define IVEC_WHOLE(name) _mm256_##name##_si256
#define IVEC_AS_VEC _mm256_castsi256_ps
#define LOAD_HALF(from) _mm_loadu_si128((const __m128i *)(from))
#define STORE_HALF(to, x) _mm_storeu_si128((__m128i *)(to), x)
#define LOAD_QUARTER(from) _mm_loadl_epi64((const __m128i *)(from))

VEC_INLINE __m128i ivec_to_shorts(ivec x) {
    return _mm_packus_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
}

VEC_INLINE void ivec_store_shorts(void *to, ivec x) {
    STORE_HALF(to, ivec_to_shorts(x));
}

VEC_INLINE void ivec_store_bytes(void *to, ivec x) {
    _mm_storel_epi64(to, _mm_packus_epi16(ivec_to_shorts(x), ivec_to_shorts(x)));
}
#endif

#define ivec_set VEC_INTRINSIC(set1_epi32)
#define ivec_add VEC_INTRINSIC(add_epi32)
#define ivec_sub VEC_INTRINSIC(sub_epi32)
#define ivec_mul VEC_INTRINSIC(mullo_epi32)
#define ivec_xor IVEC_WHOLE(xor)
#define ivec_to_floats VEC_INTRINSIC(cvtepi32_ps)

VEC_INLINE ivec ivec_load(const void *from) {
    return IVEC_WHOLE(loadu)(from);
}

#endif
