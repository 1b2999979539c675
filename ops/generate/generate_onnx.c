#include "ops/generate/generate.h"
#include "ops/layout/layout.h"
#include "ops/lowering.h"

static int emit_listed_constant(tn_onnx_node *node) {
    tn_emitter *emit = node->emit;
    const int64_t *ints = NULL;
    const double *floats = NULL;
    if (tn_onnx_has(node, "value_ints")) {
        int count = tn_onnx_ints(node, "value_ints", &ints);
        return tn_emit_ints(emit, ints, count);
    }
    if (tn_onnx_has(node, "value_floats")) {
        int count = tn_onnx_floats(node, "value_floats", &floats);
        return tn_emit_floats(emit, floats, count);
    }
    tn_emit_fail(emit, TENON_UNSUPPORTED, "only dense constants of numbers are supported");
    return TN_NO_VALUE;
}

static int emit_constant(tn_onnx_node *node) {
    if (tn_onnx_has(node, "value"))
        return tn_onnx_tensor(node, "value");
    if (tn_onnx_has(node, "value_float"))
        return tn_emit_scalar(node->emit, TENON_FLOAT32, tn_onnx_float(node, "value_float", 0));
    if (!tn_onnx_has(node, "value_int"))
        return emit_listed_constant(node);
    int64_t value = tn_onnx_int(node, "value_int", 0);
    return tn_emit_constant(node->emit, &(tn_tensor){.dtype = TENON_INT64, .data = &value});
}

static void import_constant(tn_onnx_node *node) {
    node->outputs[0] = emit_constant(node);
}

static void import_constant_of_shape(tn_onnx_node *node) {
    int given = tn_onnx_tensor(node, "value");
    tn_tensor scalar = {.dtype = TENON_FLOAT32};
    if (given != TN_NO_VALUE)
        scalar = *tn_emitted(node->emit, given);
    if (tn_element_count(&scalar) != 1)
        tn_emit_fail(node->emit, TENON_INVALID_MODEL, "value must be one number, not %s",
                     tn_describe(&scalar).text);
    scalar.rank = 0;
    int value = tn_emit_constant(node->emit, &scalar);
    tn_onnx_become(node, &tn_op_expand, NULL, TN_VALUES(value, tn_onnx_input(node, 0)));
}

static void import_range(tn_onnx_node *node) {
    (void)tn_onnx_has(node, "stash_type"); /* Kernels use at least the precision it asks for. */
    tn_onnx_import_directly(node);
}

static const tn_onnx_rule rules[] = {
    {.type = "Constant", .import = import_constant},
    {.type = "ConstantOfShape", .op = &tn_op_expand, .import = import_constant_of_shape},
    {.type = "Range", .op = &tn_op_range, .import = import_range},
    {.type = "Shape", .op = &tn_op_shape},
    {0},
};

static const tn_op *const ops[] = {&tn_op_fill_constant, &tn_op_shape, &tn_op_range, NULL};

const tn_family tn_generate_family = {ops, rules};
