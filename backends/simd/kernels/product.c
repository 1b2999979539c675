#include "backends/simd/kernels/product.h"

#include "ops/elementwise/activation.h"

#include <math.h>

static simd_function activation_of(const tn_call *call) {
    static const simd_function_kind kinds[] = {
        [TN_ACTIVATION_NONE] = SIMD_IDENTITY,
        [TN_ACTIVATION_GELU] = SIMD_GELU,
        [TN_ACTIVATION_GELU_TANH] = SIMD_GELU_TANH,
        [TN_ACTIVATION_CLIP] = SIMD_CLIP,
        [TN_ACTIVATION_LEAKY_RELU] = SIMD_LEAKY_RELU,
        [TN_ACTIVATION_SIGMOID] = SIMD_SIGMOID,
        [TN_ACTIVATION_TANH] = SIMD_TANH,
        [TN_ACTIVATION_HARD_SIGMOID] = SIMD_HARD_SIGMOID,
        [TN_ACTIVATION_HARD_SWISH] = SIMD_HARD_SWISH,
        [TN_ACTIVATION_SILU] = SIMD_SILU,
    };
    const tn_activation activation = tn_call_activation(call);
    if (activation.kind == TN_ACTIVATION_RELU)
        return (simd_function){SIMD_CLIP, 0.0F, INFINITY};
    return (simd_function){kinds[activation.kind], activation.alpha, activation.beta};
}

simd_ending simd_plan_ending(tn_launch *launch, const tn_tensor *product) {
    const tn_tensor *addend = tn_optional_input(&launch->call, TN_PRODUCT_ADDEND);
    const tn_tensor *out = &launch->call.outputs[0];
    simd_ending ending = {.broadcasts = addend && (simd_count(addend) != simd_count(out) ||
                                                   simd_count(product) != simd_count(out))};
    if (ending.broadcasts) {
        const tn_tensor terms[] = {*product, *addend};
        ending.product_scratch = simd_reserve_scratch(launch, simd_count(product));
        ending.walk = simd_walk_broadcast(out, terms, 2);
    }
    return ending;
}

float *simd_begin_product(const tn_launch *launch, const simd_ending *ending,
                          simd_epilogue *epilogue) {
    const tn_call *call = &launch->call;
    *epilogue = (simd_epilogue){.bias = simd_input(call, TN_PRODUCT_BIAS)};
    if (ending->broadcasts)
        return simd_scratch(launch, ending->product_scratch);
    epilogue->residual = simd_input(call, TN_PRODUCT_ADDEND);
    epilogue->activation = activation_of(call);
    return call->outputs[0].data;
}

void simd_end_product(const tn_launch *launch, const simd_ending *ending) {
    if (!ending->broadcasts)
        return;
    const tn_call *call = &launch->call;
    const simd_function activation = activation_of(call);
    float *out = call->outputs[0].data;
    simd_walk_combine(&ending->walk, SIMD_ADD, simd_scratch(launch, ending->product_scratch),
                      simd_input(call, TN_PRODUCT_ADDEND), out, launch->threads);
    if (activation.kind != SIMD_IDENTITY)
        simd_map(activation, out, simd_count(&call->outputs[0]), out, launch->threads);
}
