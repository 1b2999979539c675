/* Follows shape arithmetic back to where each number comes from. A model with a dynamic batch still
 * has fixed head sizes, and the scales that exporters compute from those are constants. */
#include "ops/fusions/fusions.h"
#include "ops/fusions/transposes.h"
#include "ops/generate/generate.h"
#include "ops/index/index.h"
#include "ops/layout/layout.h"

enum { LONGEST_TRACE = 24 };

typedef struct origin {
    enum { UNKNOWN, NUMBER, DIMENSION } kind;
    int64_t number; /* or the axis */
    int value;      /* whose dimension it is */
} origin;

static const origin unknown = {.kind = UNKNOWN};

static origin number(int64_t known) {
    return (origin){.kind = NUMBER, .number = known};
}

static bool same_origin(origin a, origin b) {
    return a.kind != UNKNOWN && a.kind == b.kind && a.number == b.number && a.value == b.value;
}

static origin trace_element(tn_rewriter *rewriter, int list, int64_t index, int steps);

static origin trace_dimension(tn_rewriter *rewriter, int value, int64_t axis, int steps) {
    int64_t size = tn_known(rewriter, value)->dims[axis];
    if (size >= 0)
        return number(size);
    int source;
    tn_perm perm;
    if (steps < LONGEST_TRACE && tn_match_transpose(rewriter, value, &source, &perm))
        return trace_dimension(rewriter, source, perm.axes[axis], steps + 1);
    const tn_node *reshape = tn_match_shared(rewriter, value, &tn_op_reshape);
    origin asked = reshape ? trace_element(rewriter, reshape->inputs[1], axis, steps + 1) : unknown;
    return asked.kind == NUMBER && asked.number > 0 ? asked : (origin){DIMENSION, axis, value};
}

/* The element of its 1-D input that a gather or a slice puts at `index`, or -1. */
static int64_t picked_element(tn_rewriter *rewriter, const tn_node *node, int64_t index) {
    const tn_tensor *from = tn_known(rewriter, node->inputs[0]);
    if (from->rank != 1 || from->dims[0] < 0 || rewriter->emit.status != TENON_OK)
        return -1;
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] != TN_NO_VALUE && !tn_is_constant(rewriter, node->inputs[i]))
            return -1;
    if (node->op == &tn_op_gather) {
        const tn_tensor *indices = tn_known(rewriter, node->inputs[1]);
        int64_t picked = tn_load_int(indices->dtype, indices->data, index);
        return picked < 0 ? picked + from->dims[0] : picked;
    }
    tn_call call;
    if ((rewriter->emit.status = tn_graph_call(rewriter->emit.graph, node, &call)) != TENON_OK)
        return -1;
    tn_strided strided = tn_slice_measure(&call);
    return strided.offset + index * strided.strides[0];
}

static origin trace_concat(tn_rewriter *rewriter, const tn_node *node, int64_t index, int steps) {
    for (int i = 0; i < node->input_count; i++) {
        const tn_tensor *part = tn_known(rewriter, node->inputs[i]);
        if (part->rank != 1 || part->dims[0] < 0)
            break;
        if (index < part->dims[0])
            return trace_element(rewriter, node->inputs[i], index, steps);
        index -= part->dims[0];
    }
    return unknown;
}

static origin trace_element(tn_rewriter *rewriter, int list, int64_t index, int steps) {
    const tn_tensor *tensor = tn_known(rewriter, list);
    if (tensor->dtype != TENON_INT64 || index < 0 || index >= tn_element_count(tensor))
        return unknown;
    if (tn_is_constant(rewriter, list))
        return number(tn_load_int(TENON_INT64, tensor->data, index));
    const tn_node *node = tn_match_shared(rewriter, list, NULL);
    if (!node || !node->input_count || ++steps > LONGEST_TRACE)
        return unknown;
    int first = node->inputs[0], rank = tn_known(rewriter, first)->rank;
    if (node->op == &tn_op_shape && rank >= 0)
        return trace_dimension(rewriter, first, tn_shape_start(node, rank) + index, steps);
    if (node->op == &tn_op_gather || node->op == &tn_op_slice)
        return trace_element(rewriter, first, picked_element(rewriter, node, index), steps);
    if (node->op == &tn_op_concat)
        return trace_concat(rewriter, node, index, steps);
    return node->op->flags & TN_OP_VIEW ? trace_element(rewriter, first, index, steps) : unknown;
}

static void fold_fixed_dimensions(tn_rewriter *rewriter, const tn_node *node) {
    tn_tensor result = *tn_known(rewriter, node->outputs[0]);
    int64_t count = tn_element_count(&result), numbers[TN_MAX_RANK];
    if (count < 1 || count > TN_MAX_RANK)
        return;
    for (int64_t i = 0; i < count; i++) {
        origin element = trace_element(rewriter, node->outputs[0], i, 0);
        if (element.kind != NUMBER)
            return;
        numbers[i] = element.number;
    }
    result.data = numbers;
    tn_replace(rewriter, tn_emit_constant(&rewriter->emit, &result));
}

static bool asks_for(tn_rewriter *rewriter, const tn_node *reshape, int index, int x,
                     int64_t axis) {
    return same_origin(trace_element(rewriter, reshape->inputs[1], index, 0),
                       trace_dimension(rewriter, x, axis, 0));
}

/* PyTorch's dynamo exporter swaps the last two axes of a key by merging the leading ones,
 * transposing in three dimensions, and splitting them again. */
static void swap_axes_directly(tn_rewriter *rewriter, const tn_node *node) {
    int merged;
    tn_perm perm;
    if (!tn_match_transpose(rewriter, node->inputs[0], &merged, &perm) ||
        !tn_perm_equal(perm, tn_perm_swapping_last(3)))
        return;
    const tn_node *merge = tn_match_shared(rewriter, merged, &tn_op_reshape);
    int x = merge ? merge->inputs[0] : TN_NO_VALUE, rank = tn_known(rewriter, x)->rank;
    if (rank < 3 || tn_known(rewriter, node->outputs[0])->rank != rank ||
        !asks_for(rewriter, merge, 1, x, rank - 2) || !asks_for(rewriter, merge, 2, x, rank - 1))
        return;
    perm = tn_perm_swapping_last(rank);
    for (int axis = 0; axis < rank; axis++)
        if (!asks_for(rewriter, node, axis, x, perm.axes[axis]))
            return;
    tn_replace(rewriter, tn_emit_transposed(rewriter, x, perm));
}

const tn_rewrite tn_dimension_rewrites[] = {
    {TN_STAGE_SIMPLIFY, &tn_op_shape, fold_fixed_dimensions},
    {TN_STAGE_SIMPLIFY, &tn_op_gather, fold_fixed_dimensions},
    {TN_STAGE_SIMPLIFY, &tn_op_slice, fold_fixed_dimensions},
    {TN_STAGE_SIMPLIFY, &tn_op_reshape, swap_axes_directly},
    {0}};
