/* The code behind the rows of support.h. Each stage is called with its GPU current. */
#ifndef TENON_BACKENDS_CUDA_KERNELS_KERNELS_H
#define TENON_BACKENDS_CUDA_KERNELS_KERNELS_H

#include "backends/cuda/gpu.h"
#include "backends/cuda/walk.h"

typedef struct cuda_stages {
    tenon_status (*run)(tn_launch *launch);
    /* All or none of these. */
    size_t plan_bytes;
    tenon_status (*prepare)(tn_launch *launch);
    void (*release)(void *plan);
} cuda_stages;

extern const cuda_stages cuda_map_stages, cuda_batch_norm_stages, cuda_sum_stages,
    cuda_range_stages, cuda_fill_stages, cuda_transpose_stages, cuda_slice_stages,
    cuda_expand_stages, cuda_tile_stages, cuda_concat_stages, cuda_split_stages, cuda_gather_stages,
    cuda_gather_elements_stages, cuda_gather_nd_stages, cuda_softmax_stages, cuda_layer_norm_stages,
    cuda_reduce_stages, cuda_arg_stages, cuda_cum_sum_stages, cuda_matmul_stages, cuda_fc_stages,
    cuda_attention_stages, cuda_pool_stages, cuda_conv_stages, cuda_recurrent_stages;

/* The release of a plan that is a cuda_product. */
void cuda_release_product(void *plan);

/* NULL for an absent input. */
static inline const float *cuda_floats(const tn_call *call, int input) {
    const tn_tensor *tensor = tn_optional_input(call, input);
    return tensor ? tensor->data : NULL;
}

/* A vector over the channels, shaped to broadcast to an image of this rank. */
tn_tensor cuda_per_channel(tn_tensor vector, int rank);

/* The ending of fc and conv: output 0 = activation(product + bias + addend). The last two may be
 * NULL, and `product` may be the output. */
tenon_status cuda_end_product(tn_launch *launch, const tn_tensor *product, const tn_tensor *bias,
                              const tn_tensor *addend);

/* Scratch for a product that the addend enlarges, and that so cannot lie in the output; else 0. */
static inline size_t cuda_spare_product_bytes(const tn_call *call, const tn_tensor *product) {
    size_t bytes = tn_tensor_bytes(product);
    return bytes == tn_tensor_bytes(call->outputs) ? 0 : cuda_align_up(bytes);
}

/* Scratch memory from `offset` on. */
static inline void *cuda_scratch_at(const tn_launch *launch, size_t offset) {
    return launch->scratch ? (char *)launch->scratch + offset : NULL;
}

#endif
