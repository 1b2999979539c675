/* Adding several nodes without a check after each: the first failure sticks, and whatever follows
 * it does nothing and gives TN_NO_VALUE. Importers and rewrites spell their results with this. */
#ifndef TENON_RUNTIME_GRAPH_EMIT_H
#define TENON_RUNTIME_GRAPH_EMIT_H

#include "runtime/graph/graph.h"

typedef struct tn_emitter {
    tn_graph *graph;
    tenon_status status;
    /* Given to every node. */
    const char *name;
    const char *source_op;
    tn_placement placement;
    /* Optional: sees each node as soon as it is added. */
    tenon_status (*added)(struct tn_emitter *emitter, tn_node *node);
} tn_emitter;

/* Stands for a list and its length: `tn_emit(emit, &tn_op_add, NULL, TN_VALUES(x, y))`. */
#define TN_VALUES(...) (const int[]){__VA_ARGS__}, TN_COUNT_OF(((const int[]){__VA_ARGS__}))

/* `attrs` has every attribute of the op, or is NULL for the defaults. */
int tn_emit(tn_emitter *emitter, const tn_op *op, const tn_attr *attrs, const int *inputs,
            int input_count);
void tn_emit_outputs(tn_emitter *emitter, const tn_op *op, const tn_attr *attrs, const int *inputs,
                     int input_count, int *outputs, int output_count);

/* A copy of `tensor`; zeros, to be filled in, if it has no data. */
int tn_emit_constant(tn_emitter *emitter, const tn_tensor *tensor);
int tn_emit_scalar(tn_emitter *emitter, tenon_dtype dtype, double value);
/* A 1-D int64 constant. */
int tn_emit_ints(tn_emitter *emitter, const int64_t *ints, int count);
/* A 1-D float32 constant. */
int tn_emit_floats(tn_emitter *emitter, const double *floats, int count);

/* What is known of a value. For TN_NO_VALUE, a tensor with no dtype and a dynamic rank. */
const tn_tensor *tn_emitted(const tn_emitter *emitter, int value);

/* Records a failure unless there is one: `tn_emit_fail(emit, TENON_UNSUPPORTED, "...")`. */
void tn_emit_fail(tn_emitter *emitter, tenon_status status, const char *format, ...) TN_PRINTF(3);

#endif
