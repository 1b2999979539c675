#include "runtime/graph/graph.h"

static tenon_status broken(const tn_node *node, const char *fault) {
    return tn_fail(TENON_RUNTIME_ERROR, "internal error: node '%s' %s", node->name, fault);
}

static tenon_status verify_node(tn_graph *graph, const tn_node *node, bool *defined) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != TN_NO_VALUE && !defined[node->inputs[i]])
            return broken(node, "reads a value that nothing has computed");
    tn_call call;
    TN_TRY(tn_graph_call(graph, node, &call));
    TN_TRY(tn_op_infer(&call));
    for (int i = 0; i < node->output_count; i++) {
        const tn_value *output = graph->values[node->outputs[i]];
        if (defined[node->outputs[i]] || output->producer != node)
            return broken(node, "shares an output with another");
        if (output->tensor.dtype != call.outputs[i].dtype)
            return broken(node, "has an output of the wrong dtype");
        defined[node->outputs[i]] = true;
    }
    return TENON_OK;
}

static tenon_status verify_all(tn_graph *graph, bool *defined) {
    for (int value = 0; value < graph->value_count; value++)
        defined[value] = tn_graph_is_constant(graph, value);
    for (int i = 0; i < graph->input_count; i++)
        defined[graph->inputs[i].value] = true;
    for (int i = 0; i < graph->node_count; i++)
        TN_TRY(verify_node(graph, graph->nodes[i], defined));
    for (int i = 0; i < graph->output_count; i++)
        if (!defined[graph->outputs[i].value])
            return tn_fail(TENON_RUNTIME_ERROR, "internal error: nothing computes output '%s'",
                           graph->outputs[i].name);
    return TENON_OK;
}

tenon_status tn_graph_verify(tn_graph *graph) {
    bool *defined = tn_alloc((size_t)graph->value_count);
    TN_TRY_ALLOC(defined);
    tenon_status status = verify_all(graph, defined);
    tn_free(defined);
    return status;
}
