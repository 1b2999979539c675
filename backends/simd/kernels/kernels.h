/* The backend's families of kernel rows, and what they share. */
#ifndef TENON_SIMD_KERNELS_H
#define TENON_SIMD_KERNELS_H

#include "backends/simd/algorithms/work.h"
#include "runtime/backend/backend.h"

extern const tn_kernel simd_attention_kernels[];
extern const tn_kernel simd_bytewise_kernels[];
extern const tn_kernel simd_chain_kernels[];
extern const tn_kernel simd_concat_kernels[];
extern const tn_kernel simd_conv_chain_kernels[];
extern const tn_kernel simd_convert_kernels[];
extern const tn_kernel simd_elementwise_kernels[];
extern const tn_kernel simd_fc_4bit_kernels[];
extern const tn_kernel simd_fc_kernels[];
extern const tn_kernel simd_filter_kernels[];
extern const tn_kernel simd_fold_kernels[];
extern const tn_kernel simd_gather_elements_kernels[];
extern const tn_kernel simd_integer_matmul_kernels[];
extern const tn_kernel simd_normalize_kernels[];
extern const tn_kernel simd_packed_attention_kernels[];
extern const tn_kernel simd_quantized_kernels[];
extern const tn_kernel simd_rearrange_kernels[];
extern const tn_kernel simd_recurrent_gradient_kernels[];
extern const tn_kernel simd_recurrent_kernels[];
extern const tn_kernel simd_reduce_kernels[];
extern const tn_kernel simd_rotary_kernels[];
extern const tn_kernel simd_sample_kernels[];
extern const tn_kernel simd_select_kernels[];
extern const tn_kernel simd_transpose_kernels[];
extern const tn_kernel simd_typed_kernels[];
extern const tn_kernel simd_window_kernels[];

/* NULL for an input that was left out. */
static inline const float *simd_input(const tn_call *call, int index) {
    const tn_tensor *input = tn_optional_input(call, index);
    return input ? input->data : NULL;
}

static inline size_t simd_count(const tn_tensor *tensor) {
    return (size_t)tn_element_count(tensor);
}

/* Whether, at placement, an input is a constant with something in it to pack. */
static inline bool simd_is_packable(const tn_tensor *tensor) {
    return tensor->data && tn_element_count(tensor) > 0;
}

/* Gives the launch a state of `floats` floats, and takes over the constants in `inputs`. */
static inline tenon_status simd_allocate_state(tn_launch *launch, size_t floats, uint32_t inputs) {
    launch->state_bytes = simd_times(floats, sizeof(float));
    launch->state = tn_alloc(launch->state_bytes);
    launch->absorbed_inputs = inputs;
    return launch->state ? TENON_OK : TENON_OUT_OF_MEMORY;
}

/* Adds `floats` to the launch's scratch, and returns where they start, in floats. */
static inline size_t simd_reserve_scratch(tn_launch *launch, size_t floats) {
    const size_t start = launch->scratch_bytes / sizeof(float);
    launch->scratch_bytes += tn_align_up(simd_times(floats, sizeof(float)));
    return start;
}

static inline float *simd_scratch(const tn_launch *launch, size_t start) {
    static float nothing; /* C forbids adding even 0 to NULL */
    return launch->scratch ? (float *)launch->scratch + start : &nothing;
}

#endif
