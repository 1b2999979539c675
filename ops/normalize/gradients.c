#include "ops/elementwise/elementwise.h"
#include "ops/gradient.h"
#include "ops/normalize/normalize.h"
#include "ops/reduce/reduce.h"

/* terms - probabilities * sum(terms), along the node's axis. */
static int take_out_total(const tn_backward *back, int terms, int probabilities) {
    tn_emitter *emit = back->emit;
    const int64_t *axis = &back->node->attrs[TN_SOFTMAX_AXIS].i;
    int total = tn_spell_reduce(emit, &tn_op_reduce_sum, terms, true, axis, 1);
    int shares = tn_spell_binary(emit, &tn_op_mul, probabilities, total);
    return tn_spell_binary(emit, &tn_op_sub, terms, shares);
}

int tn_gradient_softmax(tn_backward *back, int input) {
    (void)input;
    int y = back->node->outputs[0];
    return take_out_total(back, tn_spell_binary(back->emit, &tn_op_mul, back->gradient, y), y);
}

int tn_gradient_log_softmax(tn_backward *back, int input) {
    (void)input;
    int probabilities = tn_spell_unary(back->emit, &tn_op_exp, back->node->outputs[0]);
    return take_out_total(back, back->gradient, probabilities);
}
