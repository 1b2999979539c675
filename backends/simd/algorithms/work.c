#include "backends/simd/algorithms/work.h"

#include "runtime/base/cpu.h"

const simd_routines *simd_isa(void) {
#if defined(__x86_64__) || defined(_M_X64)
    const tn_isa isa = tn_allowed_isa();
    if (isa != TN_ISA_BASELINE)
        return isa == TN_ISA_AVX512 ? &simd_routines_avx512 : &simd_routines_avx2;
#elif defined(__aarch64__)
    if (tn_allowed_isa() == TN_ISA_NEON)
        return &simd_routines_neon;
#endif
    return NULL;
}

/* One core of an Intel server draws about 10 GB/s, and one of AMD's over twice that. */
double simd_memory_cost(void) {
    return (simd_is_amd() ? 1.0 : 2.0) * (double)simd_isa()->lanes;
}
