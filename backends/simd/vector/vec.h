/* One vector type over AVX-512 and AVX2. The including file chooses, by defining VEC_LANES. */
#ifndef TENON_SIMD_VEC_H
#define TENON_SIMD_VEC_H

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

/* Routines pass constants to VEC_INLINE functions, whose VEC_UNROLL loops then turn arrays of
 * vectors into registers. Sanitized builds stay rolled: they would take minutes to compile. */
#if defined(_MSC_VER) && !defined(__clang__)
#define VEC_INLINE static __forceinline
#define VEC_UNROLL
#elif defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
#define VEC_INLINE static inline
#define VEC_UNROLL
#else
#define VEC_INLINE static inline __attribute__((always_inline))
#ifdef __clang__ /* Given a count, it unrolls before inlining has made the bounds constant. */
#define VEC_UNROLL _Pragma("clang loop unroll(full)")
#else
#define VEC_UNROLL _Pragma("GCC unroll 32")
#endif
#endif

#if VEC_LANES == 16
#include "backends/simd/vector/vec_avx512.h"
#else
#include "backends/simd/vector/vec_avx2.h"
#endif

VEC_INLINE vec vec_zero(void) {
    return VEC_INTRINSIC(setzero_ps)();
}

VEC_INLINE vec vec_set(float x) {
    return VEC_INTRINSIC(set1_ps)(x);
}

VEC_INLINE vec vec_load(const float *from) {
    return VEC_INTRINSIC(loadu_ps)(from);
}

VEC_INLINE void vec_store(float *to, vec x) {
    VEC_INTRINSIC(storeu_ps)(to, x);
}

VEC_INLINE vec vec_add(vec a, vec b) {
    return VEC_INTRINSIC(add_ps)(a, b);
}

VEC_INLINE vec vec_sub(vec a, vec b) {
    return VEC_INTRINSIC(sub_ps)(a, b);
}

VEC_INLINE vec vec_mul(vec a, vec b) {
    return VEC_INTRINSIC(mul_ps)(a, b);
}

VEC_INLINE vec vec_div(vec a, vec b) {
    return VEC_INTRINSIC(div_ps)(a, b);
}

VEC_INLINE vec vec_sqrt(vec x) {
    return VEC_INTRINSIC(sqrt_ps)(x);
}

/* a * b + c */
VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return VEC_INTRINSIC(fmadd_ps)(a, b, c);
}

/* The same for a running sum. Left to itself, GCC spills sums from AVX2's 16 registers. */
VEC_INLINE vec vec_accumulate(vec a, vec b, vec sum) {
#if defined(__GNUC__) && VEC_LANES == 8
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
#else
    return vec_fma(a, b, sum);
#endif
}

/* The instructions return their second operand if either is NaN, so a NaN in x survives. */
VEC_INLINE vec vec_at_least(vec x, vec low) {
    return VEC_INTRINSIC(max_ps)(low, x);
}

VEC_INLINE vec vec_at_most(vec x, vec high) {
    return VEC_INTRINSIC(min_ps)(high, x);
}

VEC_INLINE vec vec_clip(vec x, float low, float high) {
    return vec_at_most(vec_at_least(x, vec_set(low)), vec_set(high));
}

/* NaN if either is. */
VEC_INLINE vec vec_max(vec a, vec b) {
    return vec_select(vec_is_nan(b), b, vec_at_least(a, b));
}

VEC_INLINE vec vec_min(vec a, vec b) {
    return vec_select(vec_is_nan(b), b, vec_at_most(a, b));
}

/* These touch `count` floats, or one vector if that is fewer. Other lanes load as `fill`. */
VEC_INLINE vec vec_load_or(const float *from, size_t count, vec fill) {
    return count >= VEC_LANES ? vec_load(from) : vec_load_masked(from, vec_first(count), fill);
}

VEC_INLINE vec vec_load_some(const float *from, size_t count) {
    return vec_load_or(from, count, vec_zero());
}

VEC_INLINE void vec_store_some(float *to, size_t count, vec x) {
    if (count >= VEC_LANES)
        vec_store(to, x);
    else
        vec_store_first(to, count, x);
}

/* The same, for code that uses one `count` many times: with AVX-512, a mask then beats a branch. */
VEC_INLINE vec vec_load_edge(const float *from, size_t count) {
    if (VEC_LANES == 16)
        return vec_load_masked(from, vec_first(count < VEC_LANES ? count : VEC_LANES), vec_zero());
    return vec_load_some(from, count);
}

VEC_INLINE void vec_store_edge(float *to, size_t count, vec x) {
    if (VEC_LANES == 16)
        vec_store_first(to, count < VEC_LANES ? count : VEC_LANES, x);
    else
        vec_store_some(to, count, x);
}

/* The first `count` lanes of x, then those of `fill`. */
VEC_INLINE vec vec_keep(vec x, size_t count, vec fill) {
    return count >= VEC_LANES ? x : vec_select(vec_first(count), x, fill);
}

VEC_INLINE float vec_sum_lanes(vec x) {
    VEC_UNROLL
    for (int step = 1; step <= VEC_LANE_BITS; step++)
        x = vec_add(x, vec_swap_lanes(x, VEC_LANES >> step));
    return VEC_INTRINSIC(cvtss_f32)(x);
}

/* May overlook a NaN. */
VEC_INLINE float vec_max_lanes(vec x) {
    VEC_UNROLL
    for (int step = 1; step <= VEC_LANE_BITS; step++)
        x = vec_at_least(x, vec_swap_lanes(x, VEC_LANES >> step));
    return VEC_INTRINSIC(cvtss_f32)(x);
}

/* Transposes a square of VEC_LANES vectors: 4x4 blocks first, then the blocks among themselves. */
VEC_INLINE void vec_transpose(vec *rows) {
    VEC_UNROLL
    for (int i = 0; i < VEC_LANES; i += 4) {
        const vec low01 = VEC_INTRINSIC(unpacklo_ps)(rows[i], rows[i + 1]);
        const vec high01 = VEC_INTRINSIC(unpackhi_ps)(rows[i], rows[i + 1]);
        const vec low23 = VEC_INTRINSIC(unpacklo_ps)(rows[i + 2], rows[i + 3]);
        const vec high23 = VEC_INTRINSIC(unpackhi_ps)(rows[i + 2], rows[i + 3]);
        rows[i] = VEC_INTRINSIC(shuffle_ps)(low01, low23, 0x44);
        rows[i + 1] = VEC_INTRINSIC(shuffle_ps)(low01, low23, 0xEE);
        rows[i + 2] = VEC_INTRINSIC(shuffle_ps)(high01, high23, 0x44);
        rows[i + 3] = VEC_INTRINSIC(shuffle_ps)(high01, high23, 0xEE);
    }
    VEC_UNROLL
    for (int i = 0; i < 4; i++)
        vec_transpose_blocks(rows + i);
}

/* Prefetching never faults, so an address here may lie past its array: hence the integer. */
VEC_INLINE void vec_prefetch_l1(const void *base, size_t bytes) {
    _mm_prefetch((const char *)((uintptr_t)base + bytes), _MM_HINT_T0);
}

VEC_INLINE void vec_prefetch_l2(const void *base, size_t bytes) {
    _mm_prefetch((const char *)((uintptr_t)base + bytes), _MM_HINT_T1);
}

#endif
