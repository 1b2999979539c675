#include "runtime/graph/emit.h"

#include <stdio.h>

void tn_emit_outputs(tn_emitter *emitter, const tn_op *op, const tn_attr *attrs, const int *inputs,
                     int input_count, int *outputs, int output_count) {
    tn_graph *graph = emitter->graph;
    tn_node node = {.op = op,
                    .name = emitter->name,
                    .source_op = emitter->source_op,
                    .attrs = attrs,
                    .inputs = (int *)inputs,
                    .outputs = outputs,
                    .input_count = input_count,
                    .output_count = output_count,
                    .placement = emitter->placement};
    if (emitter->status == TENON_OK)
        emitter->status = tn_graph_add_node(graph, &node);
    if (emitter->status == TENON_OK && emitter->added)
        emitter->status = emitter->added(emitter, graph->nodes[graph->node_count - 1]);
    for (int i = 0; emitter->status != TENON_OK && i < output_count; i++)
        outputs[i] = TN_NO_VALUE;
}

int tn_emit(tn_emitter *emitter, const tn_op *op, const tn_attr *attrs, const int *inputs,
            int input_count) {
    int output = TN_NO_VALUE;
    tn_emit_outputs(emitter, op, attrs, inputs, input_count, &output, 1);
    return output;
}

int tn_emit_constant(tn_emitter *emitter, const tn_tensor *tensor) {
    int value = TN_NO_VALUE;
    if (emitter->status == TENON_OK)
        emitter->status = tn_graph_add_constant(emitter->graph, tensor, NULL, &value);
    return value;
}

int tn_emit_scalar(tn_emitter *emitter, tenon_dtype dtype, double value) {
    uint64_t element = 0;
    if (!dtype) {
        tn_emit_fail(emitter, TENON_INVALID_ARGUMENT, "a required input is missing");
        return TN_NO_VALUE;
    }
    tn_store_double(dtype, &element, 0, value);
    return tn_emit_constant(emitter, &(tn_tensor){.dtype = dtype, .data = &element});
}

int tn_emit_ints(tn_emitter *emitter, const int64_t *ints, int count) {
    return tn_emit_constant(emitter, &(tn_tensor){TENON_INT64, 1, {count}, (void *)ints});
}

int tn_emit_floats(tn_emitter *emitter, const double *floats, int count) {
    int value = tn_emit_constant(emitter, &(tn_tensor){TENON_FLOAT32, 1, {count}, NULL});
    for (int i = 0; value != TN_NO_VALUE && i < count; i++)
        tn_store_double(TENON_FLOAT32, tn_emitted(emitter, value)->data, i, floats[i]);
    return value;
}

const tn_tensor *tn_emitted(const tn_emitter *emitter, int value) {
    static const tn_tensor absent = {.rank = TENON_DYNAMIC};
    return value == TN_NO_VALUE ? &absent : tn_graph_tensor(emitter->graph, value);
}

void tn_emit_fail(tn_emitter *emitter, tenon_status status, const char *format, ...) {
    if (emitter->status != TENON_OK)
        return;
    char message[TN_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    emitter->status = tn_fail(status, "%s", message);
}
