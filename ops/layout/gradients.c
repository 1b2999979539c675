#include "ops/gradient.h"
#include "ops/layout/layout.h"
#include "ops/shapes.h"

int tn_gradient_view(tn_backward *back, int input) {
    return tn_give_shape_of(back->emit, back->gradient, back->node->inputs[input]);
}

int tn_gradient_transpose(tn_backward *back, int input) {
    const tn_attr *perm = &back->node->attrs[TN_TRANSPOSE_PERM];
    int64_t inverse[TN_MAX_RANK];
    /* The perm has been checked only if the rank is known. */
    if (perm->count &&
        !tn_required_rank(back->emit, tn_emitted(back->emit, back->node->inputs[input])))
        return TN_NO_VALUE;
    for (int axis = 0; axis < perm->count; axis++)
        inverse[tn_axis(perm->ints[axis], perm->count)] = axis;
    return tn_spell_transpose(back->emit, back->gradient, inverse, perm->count);
}

int tn_gradient_expand(tn_backward *back, int input) {
    const tn_tensor *result = tn_emitted(back->emit, back->node->outputs[0]);
    return tn_undo_broadcast(back->emit, back->gradient, back->node->inputs[input], result);
}
