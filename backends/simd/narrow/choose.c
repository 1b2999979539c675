#include "backends/simd/narrow/routines.h"
#include "runtime/base/cpu.h"

const simd_narrow_routines *simd_narrow_isa(void) {
#if defined(__x86_64__) && defined(__GNUC__)
    if (tn_allowed_isa() == TN_ISA_AVX512)
        return __builtin_cpu_supports("avx512vnni") ? &simd_narrow_vnni : &simd_narrow_avx512;
#endif
#if defined(__x86_64__) || defined(_M_X64)
    return &simd_narrow_avx2;
#else
    return NULL;
#endif
}
