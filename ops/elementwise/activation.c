#include "ops/elementwise/activation.h"

#include "ops/elementwise/elementwise.h"

const tn_op *const tn_activation_ops[TN_ACTIVATION_COUNT] = {
    [TN_ACTIVATION_RELU] = &tn_op_relu,
    [TN_ACTIVATION_GELU] = &tn_op_gelu,
    [TN_ACTIVATION_GELU_TANH] = &tn_op_gelu_tanh,
    [TN_ACTIVATION_CLIP] = &tn_op_clip,
    [TN_ACTIVATION_LEAKY_RELU] = &tn_op_leaky_relu,
    [TN_ACTIVATION_SIGMOID] = &tn_op_sigmoid,
    [TN_ACTIVATION_TANH] = &tn_op_tanh,
    [TN_ACTIVATION_HARD_SIGMOID] = &tn_op_hard_sigmoid,
    [TN_ACTIVATION_HARD_SWISH] = &tn_op_hard_swish,
    [TN_ACTIVATION_SILU] = &tn_op_silu};
