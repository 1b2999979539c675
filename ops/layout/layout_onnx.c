#include "ops/layout/layout.h"
#include "ops/lowering.h"

static void import_with_list(tn_onnx_node *node, const char *name) {
    tn_attr attrs[TN_MAX_ATTRS];
    tn_onnx_read_attrs(node, node->rule->op, attrs);
    int list = tn_onnx_list(node, 1, name);
    tn_onnx_become(node, node->rule->op, attrs, TN_VALUES(tn_onnx_input(node, 0), list));
}

static void import_reshape(tn_onnx_node *node) {
    (void)tn_onnx_has(node, "consumed_inputs");
    import_with_list(node, "shape");
}

static void import_with_axes(tn_onnx_node *node) {
    import_with_list(node, "axes");
}

static void import_concat(tn_onnx_node *node) {
    tn_attr axis = {.i = tn_onnx_int(node, "axis", 1)};
    if (node->opset >= 4 && !tn_onnx_has(node, "axis"))
        tn_emit_fail(node->emit, TENON_INVALID_MODEL, "the attribute axis is required");
    tn_onnx_become(node, &tn_op_concat, &axis, node->inputs, node->input_count);
}

static void import_split(tn_onnx_node *node) {
    if (tn_onnx_int(node, "num_outputs", node->output_count) != node->output_count)
        tn_emit_fail(node->emit, TENON_INVALID_MODEL, "num_outputs is not its %d outputs",
                     node->output_count);
    import_with_list(node, "split");
}

static void import_slice(tn_onnx_node *node) {
    int starts = tn_onnx_list(node, 1, "starts"), ends = tn_onnx_list(node, 2, "ends");
    int axes = tn_onnx_list(node, 3, "axes");
    tn_onnx_become(node, &tn_op_slice, NULL,
                   TN_VALUES(tn_onnx_input(node, 0), starts, ends, axes, tn_onnx_input(node, 4)));
}

static const tn_onnx_rule rules[] = {
    {.type = "Concat", .op = &tn_op_concat, .import = import_concat},
    {.type = "Expand", .op = &tn_op_expand},
    {.type = "Flatten", .op = &tn_op_flatten},
    {.type = "Identity", .op = &tn_op_identity},
    {.type = "Reshape", .op = &tn_op_reshape, .import = import_reshape},
    {.type = "Slice", .op = &tn_op_slice, .import = import_slice},
    {.type = "Split", .op = &tn_op_split, .import = import_split},
    {.type = "Squeeze", .op = &tn_op_squeeze, .import = import_with_axes},
    {.type = "Transpose", .op = &tn_op_transpose},
    {.type = "Unsqueeze", .op = &tn_op_unsqueeze, .import = import_with_axes},
    {0},
};

static const tn_op *const ops[] = {
    &tn_op_identity,  &tn_op_reshape,   &tn_op_flatten, &tn_op_squeeze,
    &tn_op_unsqueeze, &tn_op_transpose, &tn_op_concat,  &tn_op_split,
    &tn_op_slice,     &tn_op_expand,    NULL,
};

const tn_family tn_layout_family = {ops, rules};
