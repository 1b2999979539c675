/* Transposes that merge, cancel or need not move anything. */
#include "ops/fusions/transposes.h"

#include "ops/fusions/fusions.h"
#include "ops/generate/generate.h"
#include "ops/index/index.h"
#include "ops/layout/layout.h"
#include "ops/shapes.h"

#include <string.h>

tn_perm tn_perm_identity(int rank) {
    tn_perm perm = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        perm.axes[axis] = axis;
    return perm;
}

tn_perm tn_perm_swapping_last(int rank) {
    tn_perm perm = tn_perm_identity(rank);
    perm.axes[rank - 2] = rank - 1;
    perm.axes[rank - 1] = rank - 2;
    return perm;
}

tn_perm tn_perm_inverse(tn_perm perm) {
    tn_perm inverse = {.rank = perm.rank};
    for (int axis = 0; axis < perm.rank; axis++)
        inverse.axes[perm.axes[axis]] = axis;
    return inverse;
}

tn_perm tn_perm_then(tn_perm first, tn_perm second) {
    for (int axis = 0; axis < second.rank; axis++)
        second.axes[axis] = first.axes[second.axes[axis]];
    return second;
}

bool tn_perm_equal(tn_perm a, tn_perm b) {
    return a.rank == b.rank && memcmp(a.axes, b.axes, (size_t)a.rank * sizeof *a.axes) == 0;
}

static bool read_perm(const tn_rewriter *rewriter, const tn_node *transpose, tn_perm *perm) {
    const tn_attr *given = &transpose->attrs[TN_TRANSPOSE_PERM];
    int rank = tn_known(rewriter, transpose->inputs[0])->rank;
    if (rank < 0)
        return false;
    *perm = (tn_perm){.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        perm->axes[axis] = given->count ? tn_axis(given->ints[axis], rank) : rank - 1 - axis;
    return true;
}

bool tn_match_transpose(const tn_rewriter *rewriter, int value, int *source, tn_perm *perm) {
    const tn_node *transpose = tn_match_shared(rewriter, value, &tn_op_transpose);
    if (!transpose || !read_perm(rewriter, transpose, perm))
        return false;
    *source = transpose->inputs[0];
    return true;
}

bool tn_perm_keeps_order(const tn_tensor *tensor, tn_perm perm) {
    int64_t previous = -1;
    for (int i = 0; i < perm.rank; i++) {
        int64_t axis = perm.axes[i] - (perm.rank - tensor->rank);
        if (axis < 0 || tensor->dims[axis] == 1)
            continue;
        if (axis < previous)
            return false;
        previous = axis;
    }
    return true;
}

static int emit_with_axes(tn_rewriter *rewriter, const tn_op *op, int x, const int64_t *axes,
                          int count) {
    if (!count)
        return x;
    int list = tn_emit_ints(&rewriter->emit, axes, count);
    return tn_emit(&rewriter->emit, op, NULL, TN_VALUES(x, list));
}

int tn_emit_transposed(tn_rewriter *rewriter, int value, tn_perm perm) {
    tn_perm identity = tn_perm_identity(perm.rank), earlier;
    if (value == TN_NO_VALUE)
        return value;
    value = emit_with_axes(rewriter, &tn_op_unsqueeze, value, identity.axes,
                           perm.rank - tn_known(rewriter, value)->rank);
    if (tn_match_transpose(rewriter, value, &value, &earlier))
        perm = tn_perm_then(earlier, perm);
    if (tn_perm_equal(perm, identity))
        return value;
    tn_attr attr = tn_perm_attr(&perm);
    return tn_emit(&rewriter->emit, &tn_op_transpose, &attr, TN_VALUES(value));
}

static void merge(tn_rewriter *rewriter, const tn_node *node) {
    tn_perm perm, earlier;
    int source;
    if (read_perm(rewriter, node, &perm) &&
        (tn_perm_equal(perm, tn_perm_identity(perm.rank)) ||
         tn_match_transpose(rewriter, node->inputs[0], &source, &earlier)))
        tn_replace(rewriter, tn_emit_transposed(rewriter, node->inputs[0], perm));
}

/* Unlike a reshape, squeeze and unsqueeze need not know the other dimensions. */
static void turn_into_views(tn_rewriter *rewriter, const tn_node *node) {
    const tn_tensor *x = tn_known(rewriter, node->inputs[0]);
    tn_perm perm;
    if (!read_perm(rewriter, node, &perm) || !tn_perm_keeps_order(x, perm))
        return;
    int64_t from[TN_MAX_RANK], to[TN_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < perm.rank; axis++) {
        if (x->dims[perm.axes[axis]] == 1) {
            from[count] = perm.axes[axis];
            to[count++] = axis;
        }
    }
    int squeezed = emit_with_axes(rewriter, &tn_op_squeeze, node->inputs[0], from, count);
    tn_replace(rewriter, emit_with_axes(rewriter, &tn_op_unsqueeze, squeezed, to, count));
}

/* A transpose that other nodes have absorbed must not be computed for the sake of its shape. */
static void read_shape_of_source(tn_rewriter *rewriter, const tn_node *node) {
    int source;
    tn_perm perm;
    int64_t count = tn_element_count(tn_known(rewriter, node->outputs[0]));
    if (count <= 0 || !tn_match_transpose(rewriter, node->inputs[0], &source, &perm))
        return;
    int start = tn_shape_start(node, perm.rank);
    int whole = tn_emit(&rewriter->emit, &tn_op_shape, NULL, TN_VALUES(source));
    int axes = tn_emit_ints(&rewriter->emit, perm.axes + start, (int)count);
    tn_replace(rewriter, tn_emit(&rewriter->emit, &tn_op_gather, NULL, TN_VALUES(whole, axes)));
}

/* The last two come late, since they would hide transposes from the patterns that absorb them. */
const tn_rewrite tn_transpose_rewrites[] = {{TN_STAGE_SIMPLIFY, &tn_op_transpose, merge},
                                            {TN_STAGE_LAY_OUT, &tn_op_transpose, merge},
                                            {TN_STAGE_LAY_OUT, &tn_op_transpose, turn_into_views},
                                            {TN_STAGE_LAY_OUT, &tn_op_shape, read_shape_of_source},
                                            {0}};
