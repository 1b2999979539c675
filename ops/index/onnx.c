#include "ops/index/index.h"
#include "runtime/onnx/rule.h"

static const tn_onnx_rule rules[] = {
    {.type = "Gather", .op = &tn_op_gather},
    {.type = "GatherElements", .op = &tn_op_gather_elements},
    {.type = "GatherND", .op = &tn_op_gather_nd},
    {.type = "ReverseSequence", .op = &tn_op_reverse_sequence},
    {.type = "Scatter", .op = &tn_op_scatter_elements},
    {.type = "ScatterElements", .op = &tn_op_scatter_elements},
    {.type = "ScatterND", .op = &tn_op_scatter_nd},
    {.type = "TensorScatter", .op = &tn_op_tensor_scatter},
    {0},
};

static const tn_op *const ops[] = {
    &tn_op_gather,     &tn_op_gather_elements, &tn_op_gather_nd,        &tn_op_scatter_elements,
    &tn_op_scatter_nd, &tn_op_tensor_scatter,  &tn_op_reverse_sequence, NULL};

const tn_family tn_index_family = {ops, rules};
