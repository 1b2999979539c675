#include "backends/simd/simd.h"

#include "backends/simd/kernels/kernels.h"
#include "runtime/base/cpu.h"

#include <stdio.h>

static tenon_status start(tn_backend_facts *facts) {
    if (!simd_isa()) {
        return tn_cpu_isa() == TN_ISA_BASELINE
                   ? tn_unsupported("it needs a CPU with AVX2, AVX-512 or 64-bit NEON")
                   : tn_unsupported("TENON_MAX_ISA allows none of its instruction sets");
    }
    (void)snprintf(facts->library, sizeof facts->library, "tenon");
    (void)snprintf(facts->version, sizeof facts->version, "%s", TENON_VERSION_STRING);
    (void)snprintf(facts->isa, sizeof facts->isa, "%s", tn_isa_name(tn_allowed_isa()));
    facts->landmark = (tn_function)start;
    return TENON_OK;
}

static const tn_kernel *const families[] = {
    simd_fc_kernels,
    simd_window_kernels,
    simd_attention_kernels,
    simd_elementwise_kernels,
    simd_normalize_kernels,
    simd_reduce_kernels,
    simd_transpose_kernels,
    simd_recurrent_kernels,
    simd_recurrent_gradient_kernels,
    simd_concat_kernels,
    simd_filter_kernels,
    simd_typed_kernels,
    simd_chain_kernels,
    simd_conv_chain_kernels,
    simd_gather_elements_kernels,
    simd_integer_matmul_kernels,
    simd_sample_kernels,
    simd_select_kernels,
    simd_fold_kernels,
    simd_packed_attention_kernels,
    simd_rearrange_kernels,
    simd_bytewise_kernels,
    simd_convert_kernels,
    simd_quantized_kernels,
    simd_fc_4bit_kernels,
    simd_rotary_kernels,
    NULL,
};

const tn_backend tn_simd_backend = {.name = "simd", .families = families, .start = start};
