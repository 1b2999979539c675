#include "runtime/base/cpu.h"

#include "runtime/base/text.h"

#include <stdatomic.h>
#include <stdlib.h>

static const char *const isa_names[] = {"baseline", "avx2", "avx512"};

const char *tn_isa_name(tn_isa isa) {
    return isa_names[isa];
}

tn_isa tn_cpu_isa(void) {
#if defined(__x86_64__) && defined(__GNUC__)
    /* Every CPU with AVX2 and FMA has F16C. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return TN_ISA_BASELINE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return TN_ISA_AVX512;
    return TN_ISA_AVX2;
#else
    return TN_ISA_BASELINE;
#endif
}

bool tn_cpu_has_bf16(void) {
#if defined(__x86_64__) && (__GNUC__ >= 10 || __clang_major__ >= 9)
    return __builtin_cpu_supports("avx512bf16") != 0;
#else
    return false;
#endif
}

/* -1 if the variable is misspelt. */
static int requested_isa(void) {
    const char *name = getenv("TENON_MAX_ISA");
    if (!name || !*name)
        return TN_ISA_AVX512;
    for (int isa = 0; isa < TN_COUNT_OF(isa_names); isa++)
        if (tn_equal_ignoring_case(name, isa_names[isa]))
            return isa;
    return -1;
}

tenon_status tn_check_max_isa(void) {
    if (requested_isa() < 0)
        return tn_invalid("TENON_MAX_ISA is '%s'; it takes avx512, avx2 or baseline",
                          getenv("TENON_MAX_ISA"));
    return TENON_OK;
}

tn_isa tn_allowed_isa(void) {
    static atomic_int allowed = -1;
    if (allowed < 0) {
        int requested = requested_isa(), supported = (int)tn_cpu_isa();
        allowed = requested >= 0 && requested < supported ? requested : supported;
    }
    return (tn_isa)allowed;
}
