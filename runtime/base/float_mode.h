/* A thread's floating-point settings, for kernels that take subnormal numbers as zero. Intel's
 * cores spend a hundred times longer on those, and trained weights can be full of them. */
#ifndef TENON_RUNTIME_BASE_FLOAT_MODE_H
#define TENON_RUNTIME_BASE_FLOAT_MODE_H

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>

/* The bits for flushing results, and for reading operands as zero. */
enum { TN_FLUSH_SUBNORMALS = 0x8040 };

static inline unsigned tn_float_mode(void) {
    return _mm_getcsr() & TN_FLUSH_SUBNORMALS;
}

/* Returns the earlier mode, to be put back with a second call. */
static inline unsigned tn_exchange_float_mode(unsigned mode) {
    unsigned settings = _mm_getcsr(), earlier = settings & TN_FLUSH_SUBNORMALS;
    if (earlier != mode)
        _mm_setcsr((settings ^ earlier) | mode);
    return earlier;
}
#else
enum { TN_FLUSH_SUBNORMALS = 0 };

static inline unsigned tn_float_mode(void) {
    return 0;
}

static inline unsigned tn_exchange_float_mode(unsigned mode) {
    return mode;
}
#endif

#endif
