/* SplitMix64: a counter, scrambled. Device code includes this too, so a seed gives the same numbers
 * on every device. */
#ifndef TENON_OPS_RANDOM_DRAW_H
#define TENON_OPS_RANDOM_DRAW_H

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define TN_ON_ANY_DEVICE static inline __host__ __device__
#else
#define TN_ON_ANY_DEVICE static inline
#endif

enum { TN_COUNTS_PER_DRAW = 2 };

TN_ON_ANY_DEVICE uint64_t tn_scramble(uint64_t counter) {
    uint64_t bits = counter * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* From [0, 1). */
TN_ON_ANY_DEVICE double tn_draw_uniform(uint64_t counter) {
    return (double)(tn_scramble(counter) >> 11) * 0x1p-53;
}

TN_ON_ANY_DEVICE double tn_draw_normal(uint64_t counter) {
    const double turn = 6.283185307179586477;
    return sqrt(-2 * log(1 - tn_draw_uniform(counter))) * cos(turn * tn_draw_uniform(counter + 1));
}

#endif
