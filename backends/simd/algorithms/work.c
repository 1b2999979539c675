#include "backends/simd/algorithms/work.h"

#include "runtime/base/cpu.h"

const simd_routines *simd_isa(void) {
#if defined(__x86_64__) || defined(_M_X64)
    const tn_isa isa = tn_allowed_isa();
    if (isa != TN_ISA_BASELINE)
        return isa == TN_ISA_AVX512 ? &simd_routines_avx512 : &simd_routines_avx2;
#endif
    return NULL;
}
