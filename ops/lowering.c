#include "ops/lowering.h"

#include "ops/layout/layout.h"

int tn_onnx_list(tn_onnx_node *node, int input, const char *name) {
    if (tn_onnx_input(node, input) != TN_NO_VALUE || !tn_onnx_has(node, name))
        return tn_onnx_input(node, input);
    const int64_t *ints = NULL;
    int count = tn_onnx_ints(node, name, &ints);
    return tn_emit_ints(node->emit, ints, count);
}

void tn_onnx_become(tn_onnx_node *node, const tn_op *op, const tn_attr *attrs, const int *inputs,
                    int input_count) {
    tn_emit_outputs(node->emit, op, attrs, inputs, input_count, node->outputs, node->output_count);
}

int tn_emit_transpose(tn_emitter *emit, int x, const int64_t *perm, int rank) {
    return tn_emit(emit, &tn_op_transpose, &(tn_attr){.ints = perm, .count = rank}, TN_VALUES(x));
}

int tn_emit_floats(tn_emitter *emit, const double *floats, int count) {
    int value = tn_emit_constant(emit, &(tn_tensor){TENON_FLOAT32, 1, {count}, NULL});
    for (int i = 0; value != TN_NO_VALUE && i < count; i++)
        tn_store_double(TENON_FLOAT32, tn_emitted(emit, value)->data, i, floats[i]);
    return value;
}
