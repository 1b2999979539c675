#include "ops/fusions/match.h"

#include "ops/elementwise/elementwise.h"
#include "ops/generate/generate.h"
#include "ops/reduce/reduce.h"
#include "ops/shapes.h"

#include <float.h>
#include <math.h>
#include <string.h>

bool tn_is_scalar_for(const tn_rewriter *rewriter, int value, int other) {
    const tn_tensor *scalar = tn_known(rewriter, value);
    return tn_element_count(scalar) == 1 &&
           (scalar->rank == 0 || scalar->rank <= tn_known(rewriter, other)->rank);
}

bool tn_match_scalar_for(const tn_rewriter *rewriter, int value, int other, double *scalar) {
    return tn_is_scalar_for(rewriter, value, other) && tn_match_scalar(rewriter, value, scalar);
}

bool tn_is_plain_factor(double factor) {
    return fabs(factor) >= FLT_MIN && fabs(factor) <= FLT_MAX;
}

bool tn_match_factor(const tn_rewriter *rewriter, const tn_node *node, int *operand,
                     double *factor) {
    if (!node || (node->op != &tn_op_mul && node->op != &tn_op_div) ||
        !tn_is_float(rewriter, node->outputs[0]))
        return false;
    bool divides = node->op == &tn_op_div;
    for (int side = divides ? 1 : 0; side < 2; side++) {
        double scalar;
        int other = node->inputs[1 - side];
        if (tn_match_scalar_for(rewriter, node->inputs[side], other, &scalar) &&
            tn_is_plain_factor(scalar)) {
            *operand = other;
            *factor = divides ? 1 / scalar : scalar;
            return true;
        }
    }
    return false;
}

int tn_shape_start(const tn_node *shape, int rank) {
    int64_t start = shape->attrs[TN_SHAPE_START].i;
    return start < -rank ? 0 : start > rank ? rank : tn_axis(start, rank);
}

uint32_t tn_known_reduced_axes(tn_rewriter *rewriter, const tn_node *node) {
    int axes = tn_node_input(node, 1);
    if (rewriter->emit.status != TENON_OK || tn_known(rewriter, node->inputs[0])->rank < 0 ||
        (axes != TN_NO_VALUE && !tn_is_constant(rewriter, axes)))
        return 0;
    tn_call call;
    rewriter->emit.status = tn_graph_call(rewriter->emit.graph, node, &call);
    return rewriter->emit.status == TENON_OK ? tn_reduced_axes(&call) : 0;
}

tn_draft tn_draft_of(const tn_node *node) {
    tn_draft draft = {.op = node->op};
    for (int i = 0; i < node->op->attr_count; i++)
        draft.attrs[i] = node->attrs[i];
    for (int i = 0; i < TN_DRAFT_INPUTS; i++)
        draft.inputs[i] = tn_node_input(node, i);
    return draft;
}

tn_draft tn_draft_new(const tn_op *op, int x) {
    tn_draft draft = {.op = op, .inputs = {x}};
    for (int i = 1; i < TN_DRAFT_INPUTS; i++)
        draft.inputs[i] = TN_NO_VALUE;
    tn_op_default_attrs(op, draft.attrs);
    return draft;
}

int tn_emit_draft(tn_rewriter *rewriter, const tn_draft *draft) {
    int count = TN_DRAFT_INPUTS;
    while (count && draft->inputs[count - 1] == TN_NO_VALUE)
        count--;
    return tn_emit(&rewriter->emit, draft->op, draft->attrs, draft->inputs, count);
}

void tn_replace(tn_rewriter *rewriter, int value) {
    if (value != TN_NO_VALUE)
        tn_rewrite_commit(rewriter, &value, 1);
}

bool tn_replace_if_served(tn_rewriter *rewriter, int value) {
    bool served = value != TN_NO_VALUE && tn_rewrite_is_served(rewriter, value);
    if (served)
        tn_replace(rewriter, value);
    return served;
}

/* Looking only so far back keeps the time linear in the size of the graph. */
enum { MOST_NODES_BACK = 64 };

void tn_reuse_equal_node(tn_rewriter *rewriter, const tn_node *node) {
    const tn_graph *graph = rewriter->emit.graph;
    tenon_dtype dtype = tn_known(rewriter, node->outputs[0])->dtype;
    for (int back = 1; back <= MOST_NODES_BACK && back <= graph->node_count; back++) {
        const tn_node *other = graph->nodes[graph->node_count - back];
        if (other->op == node->op && other->input_count == node->input_count &&
            memcmp(other->inputs, node->inputs, (size_t)node->input_count * sizeof(int)) == 0 &&
            tn_known(rewriter, other->outputs[0])->dtype == dtype &&
            tn_match_shared(rewriter, other->outputs[0], NULL)) {
            tn_rewrite_commit(rewriter, other->outputs, other->output_count);
            return;
        }
    }
}
