#include "ops/lowering.h"

#include "ops/elementwise/elementwise.h"
#include "ops/generate/generate.h"
#include "ops/index/index.h"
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

int tn_emit_reshape(tn_emitter *emit, int x, const int64_t *shape, int rank) {
    return tn_emit(emit, &tn_op_reshape, NULL, TN_VALUES(x, tn_emit_ints(emit, shape, rank)));
}

int tn_emit_unsqueeze(tn_emitter *emit, int x, const int64_t *axes, int count) {
    return tn_emit(emit, &tn_op_unsqueeze, NULL, TN_VALUES(x, tn_emit_ints(emit, axes, count)));
}

int tn_emit_squeeze(tn_emitter *emit, int x, const int64_t *axes, int count) {
    return tn_emit(emit, &tn_op_squeeze, NULL, TN_VALUES(x, tn_emit_ints(emit, axes, count)));
}

int tn_emit_as(tn_emitter *emit, int x, tenon_dtype dtype) {
    if (tn_emitted(emit, x)->dtype == dtype)
        return x;
    return tn_emit(emit, &tn_op_cast, &(tn_attr){.i = dtype}, TN_VALUES(x));
}

int tn_emit_as_scalar(tn_emitter *emit, int x, tenon_dtype dtype) {
    return tn_emit_as(emit, tn_emit_reshape(emit, x, NULL, 0), dtype);
}

int tn_emit_axis_size(tn_emitter *emit, int x, int axis) {
    int shape = tn_emit(emit, &tn_op_shape, NULL, TN_VALUES(x));
    int index = tn_emit_scalar(emit, TENON_INT64, axis);
    return tn_emit(emit, &tn_op_gather, NULL, TN_VALUES(shape, index));
}

int tn_emit_count_to(tn_emitter *emit, int limit) {
    tenon_dtype dtype = tn_emitted(emit, limit)->dtype;
    int zero = tn_emit_scalar(emit, dtype, 0), one = tn_emit_scalar(emit, dtype, 1);
    return tn_emit(emit, &tn_op_range, NULL, TN_VALUES(zero, limit, one));
}
