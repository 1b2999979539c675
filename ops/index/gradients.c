#include "ops/gradient.h"
#include "ops/index/index.h"

int tn_gradient_gather_elements(tn_backward *back, int input) {
    tn_emitter *emit = back->emit;
    const tn_node *node = back->node;
    const tn_attr attrs[] = {[TN_SCATTER_REDUCTION] = {.i = TN_SCATTER_ADD},
                             [TN_SCATTER_AXIS] = node->attrs[TN_GATHER_AXIS]};
    int zeros = tn_filled_like(emit, node->inputs[input], 0);
    return tn_emit(emit, &tn_op_scatter_elements, attrs,
                   TN_VALUES(zeros, node->inputs[1], back->gradient));
}
