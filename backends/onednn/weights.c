/* One copy serves nearly every shape. Where oneDNN would need a slower implementation to read it,
 * a copy in another order is added, and shared in turn; oneDNN has only a few orders. */
#include "backends/onednn/weights.h"

#include <stdatomic.h>
#include <string.h>

/* Copies are only ever appended, so contexts read the list without a lock. */
typedef struct weights_copy {
    _Atomic(struct weights_copy *) next;
    dnnl_primitive_desc_t chooser; /* the description that asked for this order, and holds it */
    void *data;
} weights_copy;

static dnn_layout layout_of(const weights_copy *copy) {
    return dnn_argument_layout(copy->chooser, DNNL_ARG_WEIGHTS);
}

void dnn_weights_destroy(void *state) {
    for (weights_copy *copy = state, *next; copy; copy = next) {
        next = copy->next;
        if (copy->chooser)
            (void)dnnl_primitive_desc_destroy(copy->chooser);
        tn_free(copy->data);
        tn_free(copy);
    }
}

/* A copy with no data yet, in the order that oneDNN likes best for `problem`. */
static tenon_status choose_order(const dnn_problem *problem, weights_copy **copy) {
    dnn_problem free_choice = *problem;
    free_choice.weights.any_order = true;
    TN_TRY_ALLOC(*copy = tn_alloc_zeroed(1, sizeof **copy));
    return dnn_describe(&free_choice, &(*copy)->chooser);
}

static tenon_status fill(weights_copy *copy, const dnn_view *view, const void *data, int threads) {
    dnn_problem reorder = {.kind = DNN_REORDER, .threads = threads, .source = *view};
    reorder.result.layout = layout_of(copy);
    TN_TRY_ALLOC(copy->data = tn_alloc(dnnl_memory_desc_get_size(layout_of(copy))));
    dnn_step step = {0};
    dnn_operands operands = {.source = data, .result = copy->data};
    tenon_status status = dnn_step_build(&step, &reorder);
    if (!status && step.scratch_bytes && !(operands.scratch = tn_alloc(step.scratch_bytes)))
        status = TENON_OUT_OF_MEMORY;
    if (!status)
        status = dnn_step_run(&step, operands);
    tn_free(operands.scratch);
    dnn_step_release(&step);
    return status;
}

bool dnn_weights_are_constant(const tn_launch *launch) {
    const tn_tensor *weights = &launch->call.inputs[TN_PRODUCT_WEIGHT];
    return launch->state || (weights->data && tn_element_count(weights) > 0);
}

tenon_status dnn_weights_absorb(tn_launch *launch, const dnn_problem *typical) {
    const tn_tensor *weights = &launch->call.inputs[TN_PRODUCT_WEIGHT];
    weights_copy *copy;
    tenon_status status = choose_order(typical, &copy);
    launch->state = copy;
    TN_TRY(status);
    void *aligned = NULL;
    if ((uintptr_t)weights->data % sizeof(float)) {
        TN_TRY_ALLOC(aligned = tn_alloc(tn_tensor_bytes(weights)));
        memcpy(aligned, weights->data, tn_tensor_bytes(weights));
    }
    dnn_view given = typical->weights;
    given.bf16 = false;
    status = fill(copy, &given, aligned ? aligned : weights->data, typical->threads);
    tn_free(aligned);
    launch->absorbed_inputs = TN_INPUT(TN_PRODUCT_WEIGHT);
    launch->state_bytes = dnnl_memory_desc_get_size(layout_of(copy));
    return status;
}

/* Whether the implementation that `best` got can also read `copy`. */
static bool serves(const weights_copy *copy, const weights_copy *best, const dnn_problem *problem) {
    if (dnnl_memory_desc_equal(layout_of(copy), layout_of(best)))
        return true;
    dnn_problem fixed = *problem;
    fixed.weights.layout = layout_of(copy);
    dnnl_primitive_desc_t description;
    if (dnn_describe(&fixed, &description) != TENON_OK)
        return false;
    bool same = strcmp(dnn_implementation(description), dnn_implementation(best->chooser)) == 0;
    (void)dnnl_primitive_desc_destroy(description);
    return same;
}

/* Finds the first copy that serves. That is `best` itself if it had to be filled and appended. */
static tenon_status find_or_append(weights_copy *first, weights_copy *best,
                                   const dnn_problem *problem, weights_copy **found) {
    for (*found = first; !serves(*found, best, problem); *found = (*found)->next) {
        weights_copy *none = NULL;
        if (!(*found)->next && !best->data)
            TN_TRY(
                fill(best, &(dnn_view){.layout = layout_of(first)}, first->data, problem->threads));
        (void)atomic_compare_exchange_strong(&(*found)->next, &none, best);
    }
    return TENON_OK;
}

tenon_status dnn_weights_build_step(void *state, const dnn_problem *problem, dnn_step *step,
                                    const void **data) {
    weights_copy *best, *found = NULL;
    tenon_status status = choose_order(problem, &best);
    if (!status)
        status = find_or_append(state, best, problem, &found);
    if (found != best)
        dnn_weights_destroy(best);
    TN_TRY(status);
    dnn_problem fixed = *problem;
    fixed.weights.layout = layout_of(found);
    *data = found->data;
    return dnn_step_build(step, &fixed);
}
