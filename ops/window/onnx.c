#include "ops/elementwise/elementwise.h"
#include "ops/layout/layout.h"
#include "ops/lists.h"
#include "ops/lowering.h"
#include "ops/window/window.h"

#include <string.h>

/* The weight's shape says the same, so the attribute is only checked. */
static void import_with_weight(tn_onnx_node *node) {
    const tn_tensor *weight = tn_emitted(node->emit, tn_onnx_input(node, 1));
    const int64_t *kernel = NULL;
    int count = tn_onnx_ints(node, "kernel_shape", &kernel);
    for (int i = 0; weight->rank >= 0 && i < count; i++)
        if (weight->rank != count + 2 || !tn_dims_agree(kernel[i], weight->dims[i + 2]))
            tn_emit_fail(node->emit, TENON_INVALID_MODEL,
                         "kernel_shape does not match the weight, %s", tn_describe(weight).text);
    tn_onnx_import_directly(node);
}

/* The input, after the `carried` steps that came before it. */
static int emit_history(tn_onnx_node *node, int64_t carried) {
    tn_emitter *emit = node->emit;
    int x = tn_onnx_input(node, 0), past = tn_onnx_input(node, 3);
    if (past != TN_NO_VALUE)
        return tn_emit(emit, &tn_op_concat, &(tn_attr){.i = 2}, TN_VALUES(past, x));
    int pads = tn_emit_ints(emit, TN_INTS(0, 0, carried, 0, 0, 0));
    return tn_emit(emit, &tn_op_pad, NULL, TN_VALUES(x, pads));
}

static void import_causal_conv(tn_onnx_node *node) {
    tn_emitter *emit = node->emit;
    int weight = tn_onnx_input(node, 1);
    const tn_tensor *shape = tn_emitted(emit, weight);
    if (shape->rank != 3 || shape->dims[0] < 0 || shape->dims[2] < 0) {
        tn_emit_fail(emit, TENON_UNSUPPORTED, "its weight must have a fixed shape of rank 3");
        return;
    }
    int64_t carried = shape->dims[2] - 1;
    int history = emit_history(node, carried);
    tn_attr attrs[TN_MAX_ATTRS];
    tn_op_default_attrs(&tn_op_conv, attrs);
    attrs[TN_CONV_GROUP].i = shape->dims[0];
    int y = tn_emit(emit, &tn_op_conv, attrs, TN_VALUES(history, weight, tn_onnx_input(node, 2)));
    const char *activation = tn_onnx_text(node, "activation", "none");
    if (strcmp(activation, "silu") == 0 || strcmp(activation, "swish") == 0)
        y = tn_emit(emit, &tn_op_silu, NULL, TN_VALUES(y));
    else if (strcmp(activation, "none") != 0)
        tn_emit_fail(emit, TENON_UNSUPPORTED, "the activation '%s' is not supported", activation);
    node->outputs[0] = y;
    if (node->output_count < 2)
        return;
    int start = tn_emit_ints(emit, TN_INTS(carried ? -carried : INT64_MAX));
    int end = tn_emit_ints(emit, TN_INTS(INT64_MAX)), axis = tn_emit_ints(emit, TN_INTS(2));
    node->outputs[1] = tn_emit(emit, &tn_op_slice, NULL, TN_VALUES(history, start, end, axis));
}

static const tn_onnx_rule rules[] = {
    {.type = "AveragePool", .op = &tn_op_average_pool},
    {.type = "CausalConvWithState", .import = import_causal_conv},
    {.type = "Col2Im", .op = &tn_op_col2im},
    {.type = "Conv", .op = &tn_op_conv, .import = import_with_weight},
    {.type = "ConvTranspose", .op = &tn_op_conv_transpose, .import = import_with_weight},
    {.type = "DeformConv", .op = &tn_op_deform_conv, .import = import_with_weight},
    {.type = "LpPool", .op = &tn_op_lp_pool},
    {.type = "MaxPool", .op = &tn_op_max_pool},
    {.type = "MaxUnpool", .op = &tn_op_max_unpool},
    {0},
};

static const tn_op *const ops[] = {&tn_op_conv,       &tn_op_max_pool,       &tn_op_average_pool,
                                   &tn_op_lp_pool,    &tn_op_conv_transpose, &tn_op_deform_conv,
                                   &tn_op_max_unpool, &tn_op_col2im,         NULL};

const tn_family tn_window_family = {ops, rules};
