/* Transcendental functions on vectors. The polynomials are minimax fits; NaN passes through. */
#ifndef TENON_SIMD_VEC_MATH_H
#define TENON_SIMD_VEC_MATH_H

#include "backends/simd/vector/vec.h"

/* 1.5 * 2^23 + 127. Adding it rounds to an integer n, and leaves the exponent of 2^n in the
 * lowest bits. n = -127 gives zero, so results flush to zero rather than turn denormal. */
#define VEC_ROUNDER 12583039.0F
#define VEC_LOG2_E 1.44269504F

/* Coefficients come highest power first. */
VEC_INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
    vec y = vec_set(coefficients[0]);
    VEC_UNROLL
    for (int i = 1; i < count; i++)
        y = vec_fma(y, x, vec_set(coefficients[i]));
    return y;
}

/* Splits e^x into 2^n * (1 + fraction). Returns the fraction, and n + VEC_ROUNDER. */
VEC_INLINE vec vec_exp_fraction(vec x, vec *rounded) {
    static const float series[] = {0.00139464473F, 0.00836658198F, 0.0416662805F,
                                   0.166665435F,   0.5F,           1.0F};
    *rounded = vec_fma(x, vec_set(VEC_LOG2_E), vec_set(VEC_ROUNDER));
    const vec n = vec_sub(*rounded, vec_set(VEC_ROUNDER));
    const vec coarse = vec_fma(n, vec_set(-0.693359375F), x); /* ln 2, in two parts */
    const vec rest = vec_fma(n, vec_set(2.12194440e-4F), coarse);
    return vec_mul(rest, vec_polynomial(rest, series, 6));
}

/* e^x for x <= 0. */
VEC_INLINE vec vec_exp_negative(vec x) {
    vec rounded;
    const vec fraction = vec_exp_fraction(vec_at_least(x, vec_set(-88.0F)), &rounded);
    const vec power = vec_bits_to_exponent(rounded);
    return vec_fma(fraction, power, power);
}

/* Applies 2^n in two halves, so that it overflows and underflows where expf does. */
VEC_INLINE vec vec_exp(vec x) {
    vec rounded;
    const vec fraction = vec_exp_fraction(vec_clip(x, -105.0F, 89.0F), &rounded);
    const vec n = vec_sub(rounded, vec_set(VEC_ROUNDER));
    const vec half = vec_fma(n, vec_set(0.5F), vec_set(VEC_ROUNDER));
    const vec other_half = vec_add(vec_sub(rounded, half), vec_set(VEC_ROUNDER));
    const vec power = vec_bits_to_exponent(half);
    return vec_mul(vec_fma(fraction, power, power), vec_bits_to_exponent(other_half));
}

VEC_INLINE vec vec_sigmoid(vec x) {
    const vec one = vec_set(1.0F);
    const vec small = vec_exp_negative(vec_sub(vec_zero(), vec_abs(x)));
    return vec_div(vec_select(vec_less(x, vec_zero()), small, one), vec_add(one, small));
}

/* Through e^2x - 1, which keeps its precision near zero. */
VEC_INLINE vec vec_tanh(vec x) {
    const vec size = vec_at_most(vec_abs(x), vec_set(10.0F));
    vec rounded;
    const vec fraction = vec_exp_fraction(vec_add(size, size), &rounded);
    const vec power = vec_bits_to_exponent(rounded);
    const vec expm1 = vec_fma(fraction, power, vec_sub(power, vec_set(1.0F)));
    return vec_flip_sign(vec_div(expm1, vec_add(expm1, vec_set(2.0F))), x);
}

/* The chance that a standard normal variable exceeds t >= 0, to 1e-7. Its logarithm is nearly a
 * polynomial, which falls for ever: no division and no second range are needed. */
VEC_INLINE vec vec_normal_tail(vec t) {
    static const float log2_tail[] = {-8.4691203e-07F,  1.49328671e-05F, -6.94637274e-05F,
                                      -0.000412563357F, 0.00740371551F,  -0.0527093746F,
                                      -0.459148258F,    -1.15111053F,    -1.0F};
    static const float exp2[] = {0.00132647273F, 0.00967151299F, 0.0555073358F,
                                 0.240222424F,   0.693147004F,   1.0F};
    const vec exponent = vec_at_least(vec_polynomial(t, log2_tail, 9), vec_set(-127.0F));
    const vec rounded = vec_add(exponent, vec_set(VEC_ROUNDER));
    const vec rest = vec_sub(exponent, vec_sub(rounded, vec_set(VEC_ROUNDER)));
    return vec_mul(vec_polynomial(rest, exp2, 6), vec_bits_to_exponent(rounded));
}

VEC_INLINE vec vec_gelu(vec x) {
    const vec tail = vec_normal_tail(vec_abs(x));
    return vec_mul(x, vec_select(vec_less(x, vec_zero()), tail, vec_sub(vec_set(1.0F), tail)));
}

/* (1 + tanh u) / 2 is sigmoid(2u). */
VEC_INLINE vec vec_gelu_tanh(vec x) {
    const vec slope = vec_fma(vec_mul(x, x), vec_set(0.0713548163F), vec_set(1.59576912F));
    return vec_mul(x, vec_sigmoid(vec_mul(x, slope)));
}

VEC_INLINE vec vec_erf(vec x) {
    static const float series[] = {7.88912294e-05F, -0.000802084222F, 0.00518953567F,
                                   -0.0268544443F,  0.112836003F,     -0.37612626F,
                                   1.12837911F};
    const vec one = vec_set(1.0F);
    const vec size = vec_abs(x);
    const vec inner = vec_mul(size, vec_polynomial(vec_mul(x, x), series, 7));
    const vec tail = vec_normal_tail(vec_mul(size, vec_set(1.41421356F)));
    const vec outer = vec_fma(tail, vec_set(-2.0F), one);
    return vec_flip_sign(vec_select(vec_less(size, one), inner, outer), x);
}

#endif
