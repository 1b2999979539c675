#include "runtime/place/shape_work.h"

/* Results up to this size are planned even if no shape depends on them. */
enum { SMALL_ELEMENT_COUNT = 64 };

static bool any_output_in(const tn_node *node, const bool *set) {
    for (int i = 0; i < node->output_count; i++)
        if (set[node->outputs[i]])
            return true;
    return false;
}

static void find_shape_deciding(const tn_graph *graph, bool *deciding) {
    for (int n = graph->node_count - 1; n >= 0; n--) {
        const tn_node *node = graph->nodes[n];
        bool all = any_output_in(node, deciding) && !(node->op->flags & TN_OP_SHAPE_ONLY);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != TN_NO_VALUE && (all || (node->op->shape_inputs & TN_INPUT(i))))
                deciding[node->inputs[i]] = true;
    }
}

static bool has_small_outputs(const tn_graph *graph, const tn_node *node) {
    for (int i = 0; i < node->output_count; i++) {
        int64_t count = tn_element_count(tn_graph_tensor(graph, node->outputs[i]));
        if (count < 0 || count > SMALL_ELEMENT_COUNT)
            return false;
    }
    return true;
}

static bool is_planned(const tn_graph *graph, const tn_node *node, const bool *planned,
                       const bool *deciding) {
    if (node->op->flags & TN_OP_SHAPE_ONLY)
        return true;
    if (node->op == &tn_op_copy || (node->op->flags & (TN_OP_IMPURE | TN_OP_DATA_DEPENDENT)))
        return false;
    bool reads_a_shape = false;
    for (int i = 0; i < node->input_count; i++) {
        int input = node->inputs[i];
        if (input == TN_NO_VALUE || tn_graph_is_constant(graph, input))
            continue;
        if (!planned[input])
            return false;
        reads_a_shape = true;
    }
    return any_output_in(node, deciding) || (reads_a_shape && has_small_outputs(graph, node));
}

tenon_status tn_find_planned_values(const tn_graph *graph, bool **planned) {
    TN_TRY_ALLOC(*planned = tn_alloc_zeroed((size_t)graph->value_count, 2 * sizeof(bool)));
    bool *deciding = *planned + graph->value_count;
    find_shape_deciding(graph, deciding);
    for (int n = 0; n < graph->node_count; n++) {
        const tn_node *node = graph->nodes[n];
        bool flag = is_planned(graph, node, *planned, deciding);
        for (int i = 0; i < node->output_count; i++)
            (*planned)[node->outputs[i]] = flag;
    }
    return TENON_OK;
}
