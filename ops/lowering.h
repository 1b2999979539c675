/* Shorthands for ONNX rules that spell a node with the layout ops. */
#ifndef TENON_OPS_LOWERING_H
#define TENON_OPS_LOWERING_H

#include "runtime/onnx/rule.h"

/* Stands for a list and its length, as TN_VALUES does. */
#define TN_INTS(...) (const int64_t[]){__VA_ARGS__}, TN_COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* A list that older opsets give as the attribute `name` and newer ones as an input. TN_NO_VALUE if
 * the node has neither. */
int tn_onnx_list(tn_onnx_node *node, int input, const char *name);
/* Emits the op as the node's only output. */
void tn_onnx_become(tn_onnx_node *node, const tn_op *op, const tn_attr *attrs, const int *inputs,
                    int input_count);

/* A 1-D float32 constant. */
int tn_emit_floats(tn_emitter *emit, const double *floats, int count);
int tn_emit_transpose(tn_emitter *emit, int x, const int64_t *perm, int rank);
int tn_emit_reshape(tn_emitter *emit, int x, const int64_t *shape, int rank);
int tn_emit_unsqueeze(tn_emitter *emit, int x, const int64_t *axes, int count);
int tn_emit_squeeze(tn_emitter *emit, int x, const int64_t *axes, int count);
int tn_emit_as(tn_emitter *emit, int x, tenon_dtype dtype);
/* The one element of `x`, as a scalar of that dtype. */
int tn_emit_as_scalar(tn_emitter *emit, int x, tenon_dtype dtype);
/* The size of an axis, as an int64 scalar. */
int tn_emit_axis_size(tn_emitter *emit, int x, int axis);
/* 0, 1, ... below a scalar, in its dtype. */
int tn_emit_count_to(tn_emitter *emit, int limit);

#endif
