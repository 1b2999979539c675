/* A thread's floating-point settings. tenon computes in the standard ones, whatever the host has
 * set: rounding to nearest, subnormal numbers kept and no traps. Some kernels then take subnormals
 * as zero: Intel's cores spend a hundred times longer on those, and trained weights can be full of
 * them. */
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

/* fenv.h would also save and load the x87 unit, which is slow and which tenon does not use. */
typedef unsigned tn_float_state;

static inline tn_float_state tn_enter_standard_floats(void) {
    enum { STANDARD = _MM_MASK_MASK };
    unsigned earlier = _mm_getcsr();
    if ((earlier & ~(unsigned)_MM_EXCEPT_MASK) != STANDARD)
        _mm_setcsr(STANDARD);
    return earlier;
}

/* Puts the exception flags back too. */
static inline void tn_restore_floats(tn_float_state state) {
    if (_mm_getcsr() != state)
        _mm_setcsr(state);
}
#else
#include <fenv.h>

typedef fenv_t tn_float_state;

static inline tn_float_state tn_enter_standard_floats(void) {
    fenv_t earlier;
    (void)fegetenv(&earlier);
    (void)fesetenv(FE_DFL_ENV);
    return earlier;
}

static inline void tn_restore_floats(tn_float_state state) {
    (void)fesetenv(&state);
}

enum { TN_FLUSH_SUBNORMALS = 0 };

static inline unsigned tn_float_mode(void) {
    return 0;
}

static inline unsigned tn_exchange_float_mode(unsigned mode) {
    return mode;
}
#endif

#define TN_IN_STANDARD_FLOATS(statement)                                                           \
    do {                                                                                           \
        const tn_float_state outer_floats = tn_enter_standard_floats();                            \
        statement;                                                                                 \
        tn_restore_floats(outer_floats);                                                           \
    } while (0)

#endif
