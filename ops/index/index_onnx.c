#include "ops/index/index.h"
#include "ops/lowering.h"

static const tn_onnx_rule rules[] = {
    {.type = "Gather", .op = &tn_op_gather},
    {.type = "GatherElements", .op = &tn_op_gather_elements},
    {.type = "GatherND", .op = &tn_op_gather_nd},
    {0},
};

static const tn_op *const ops[] = {&tn_op_gather, &tn_op_gather_elements, &tn_op_gather_nd, NULL};

const tn_family tn_index_family = {ops, rules};
