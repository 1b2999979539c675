/* A conv computes with its channels last, between two transposes. The one after it sinks through
 * the nodes that follow, until it meets the next conv's and they cancel. */
#include "ops/elementwise/elementwise.h"
#include "ops/fusions/fusions.h"
#include "ops/fusions/transposes.h"
#include "ops/image/image.h"
#include "ops/layout/layout.h"
#include "ops/normalize/normalize.h"
#include "ops/quantize/quantize.h"
#include "ops/reduce/reduce.h"
#include "ops/shapes.h"
#include "ops/spell.h"
#include "ops/window/window.h"

enum { MOST_OPERANDS = 64, MANY_CHANNELS = 8 };

static tn_perm to_last(int rank) {
    tn_perm perm = tn_perm_identity(rank);
    for (int axis = 1; axis < rank; axis++)
        perm.axes[axis] = axis + 1 < rank ? axis + 1 : 1;
    return perm;
}

static tn_perm to_first(int rank) {
    return tn_perm_inverse(to_last(rank));
}

static int rank_of(const tn_rewriter *rewriter, int value) {
    return tn_known(rewriter, value)->rank;
}

/* Whether `value` is an image of this rank that has only been transposed back. */
static bool was_last(const tn_rewriter *rewriter, int value, int rank) {
    int source;
    tn_perm perm;
    return rank >= 3 && rank <= 2 + TN_WINDOW_AXES &&
           tn_match_transpose(rewriter, value, &source, &perm) &&
           tn_perm_equal(perm, to_first(rank)) && !tn_is_constant(rewriter, source);
}

static int emit_last(tn_rewriter *rewriter, int value, int rank) {
    return tn_emit_transposed(rewriter, value, to_last(rank));
}

/* Whether the node of `value` has as good a kernel as `node`, which it is to replace. */
static bool is_served_as_well(tn_rewriter *rewriter, int value, const tn_node *node) {
    return value != TN_NO_VALUE && (tn_rewrite_is_served(rewriter, value) ||
                                    !tn_rewrite_is_served(rewriter, node->outputs[0]));
}

static void replace_transposed(tn_rewriter *rewriter, int value, tn_perm perm) {
    tn_replace(rewriter, tn_emit_transposed(rewriter, value, perm));
}

static void move_conv(tn_rewriter *rewriter, const tn_node *node) {
    tn_draft conv = tn_draft_of(node);
    tn_attr *channels_last = &conv.attrs[TN_CONV_WINDOW + TN_WINDOW_CHANNELS_LAST];
    int rank = rank_of(rewriter, node->inputs[TN_PRODUCT_WEIGHT]);
    if (channels_last->i || rank < 3 || rank_of(rewriter, node->outputs[0]) != rank)
        return;
    channels_last->i = 1;
    int x = conv.inputs[TN_PRODUCT_X];
    tn_perm perm = to_last(rank);
    conv.inputs[TN_PRODUCT_X] = rank_of(rewriter, x) < 0
                                    ? tn_spell_transpose(&rewriter->emit, x, perm.axes, rank)
                                    : emit_last(rewriter, x, rank);
    conv.inputs[TN_PRODUCT_ADDEND] = emit_last(rewriter, conv.inputs[TN_PRODUCT_ADDEND], rank);
    int result = tn_emit_draft(rewriter, &conv);
    if (result != TN_NO_VALUE && tn_rewrite_is_served(rewriter, result))
        replace_transposed(rewriter, result, to_first(rank));
}

/* Pooling works along the channels, so with many of them it repays transposes of its own. */
static bool has_many_channels(const tn_tensor *image) {
    return tn_dtype_in(image->dtype, TN_FLOAT32_ONLY | TN_BYTE_DTYPES) && image->rank == 4 &&
           image->dims[1] >= MANY_CHANNELS;
}

static void sink_through_pool(tn_rewriter *rewriter, const tn_node *node) {
    tn_draft pool = tn_draft_of(node);
    tn_attr *channels_last = &pool.attrs[TN_POOL_WINDOW + TN_WINDOW_CHANNELS_LAST];
    int rank = rank_of(rewriter, node->inputs[0]);
    if (channels_last->i || node->output_count != 1)
        return;
    if (!was_last(rewriter, node->inputs[0], rank) &&
        !has_many_channels(tn_known(rewriter, node->inputs[0])))
        return;
    channels_last->i = 1;
    for (int i = 0; i < node->input_count; i++)
        pool.inputs[i] = emit_last(rewriter, node->inputs[i], rank);
    int result = tn_emit_draft(rewriter, &pool);
    if (is_served_as_well(rewriter, result, node))
        replace_transposed(rewriter, result, to_first(rank));
}

/* Whether some input was channels last, and no other costs anything to make so. */
static bool inputs_move_freely(const tn_rewriter *rewriter, const tn_node *node, int rank) {
    bool gains = false;
    if (rank < 3 || node->input_count > MOST_OPERANDS || node->output_count != 1)
        return false;
    for (int i = 0; i < node->input_count; i++) {
        int input = node->inputs[i];
        const tn_tensor *tensor = tn_known(rewriter, input);
        if (was_last(rewriter, input, rank))
            gains = true;
        else if (input != TN_NO_VALUE &&
                 (tensor->rank < 0 || tensor->rank > rank ||
                  !(tn_is_constant(rewriter, input) || tn_perm_keeps_order(tensor, to_last(rank)))))
            return false;
    }
    return gains;
}

static void sink_through_inputs(tn_rewriter *rewriter, const tn_node *node, const tn_attr *attrs) {
    int rank = rank_of(rewriter, node->outputs[0]), inputs[MOST_OPERANDS];
    if (!inputs_move_freely(rewriter, node, rank))
        return;
    for (int i = 0; i < node->input_count; i++) {
        int input = node->inputs[i];
        bool single = tn_element_count(tn_known(rewriter, input)) == 1;
        inputs[i] =
            single && !was_last(rewriter, input, rank) ? input : emit_last(rewriter, input, rank);
    }
    int result = tn_emit(&rewriter->emit, node->op, attrs, inputs, node->input_count);
    if (is_served_as_well(rewriter, result, node))
        replace_transposed(rewriter, result, to_first(rank));
}

static void sink_through_elementwise(tn_rewriter *rewriter, const tn_node *node) {
    if (node->op->flags & TN_OP_ELEMENTWISE)
        sink_through_inputs(rewriter, node, node->attrs);
}

static void move_axis(tn_attr *axis, int rank) {
    axis->i = to_first(rank).axes[tn_axis(axis->i, rank)];
}

static void sink_through_concat(tn_rewriter *rewriter, const tn_node *node) {
    tn_draft concat = tn_draft_of(node);
    int rank = rank_of(rewriter, node->outputs[0]);
    if (rank < 3)
        return;
    move_axis(&concat.attrs[TN_CONCAT_AXIS], rank);
    sink_through_inputs(rewriter, node, concat.attrs);
}

static void sink_through_split(tn_rewriter *rewriter, const tn_node *node) {
    tn_draft split = tn_draft_of(node);
    int rank = rank_of(rewriter, node->inputs[0]), parts[MOST_OPERANDS];
    if (node->output_count > MOST_OPERANDS || !was_last(rewriter, node->inputs[0], rank))
        return;
    move_axis(&split.attrs[TN_SPLIT_AXIS], rank);
    split.inputs[0] = emit_last(rewriter, node->inputs[0], rank);
    tn_emit_outputs(&rewriter->emit, node->op, split.attrs, split.inputs, node->input_count, parts,
                    node->output_count);
    if (!is_served_as_well(rewriter, parts[0], node) || rank_of(rewriter, parts[0]) != rank)
        return;
    for (int i = 0; i < node->output_count; i++)
        parts[i] = tn_emit_transposed(rewriter, parts[i], to_first(rank));
    if (rewriter->emit.status == TENON_OK)
        tn_rewrite_commit(rewriter, parts, node->output_count);
}

/* Where the channels-last image has the axes that input `index` lists, or else its first `count`.
 * Returns their number, or 0 if they are not known. */
static int list_moved_axes(const tn_rewriter *rewriter, const tn_node *node, int index,
                           int64_t count, int64_t axes[TN_MAX_RANK]) {
    int rank = rank_of(rewriter, node->inputs[0]), given = tn_node_input(node, index);
    const tn_tensor *list = tn_known(rewriter, given);
    if (given != TN_NO_VALUE)
        count = tn_is_constant(rewriter, given) ? tn_element_count(list) : 0;
    if (count < 1 || count > rank)
        return 0;
    for (int i = 0; i < count; i++) {
        int64_t axis = given == TN_NO_VALUE ? i : tn_load_int(list->dtype, list->data, i);
        if (axis < -rank || axis >= rank)
            return 0;
        axes[i] = to_first(rank).axes[tn_axis(axis, rank)];
    }
    return (int)count;
}

/* Their other lists follow the order of their axes, so those can stay as they are. */
static void sink_through_slice_or_pad(tn_rewriter *rewriter, const tn_node *node) {
    enum { AXES = 3, STEPS };
    int rank = rank_of(rewriter, node->inputs[0]), inputs[STEPS + 1];
    if (!was_last(rewriter, node->inputs[0], rank))
        return;
    int64_t axes[TN_MAX_RANK], starts = tn_element_count(tn_known(rewriter, node->inputs[1]));
    int count = list_moved_axes(rewriter, node, AXES, node->op == &tn_op_pad ? rank : starts, axes);
    if (!count)
        return;
    for (int i = 0; i <= STEPS; i++)
        inputs[i] = tn_node_input(node, i);
    inputs[0] = emit_last(rewriter, inputs[0], rank);
    inputs[AXES] = tn_emit_ints(&rewriter->emit, axes, count);
    int result = tn_emit(&rewriter->emit, node->op, node->attrs, inputs, node->op->max_inputs);
    if (is_served_as_well(rewriter, result, node) && rank_of(rewriter, result) == rank)
        replace_transposed(rewriter, result, to_first(rank));
}

static void sink_through_resize(tn_rewriter *rewriter, const tn_node *node) {
    int rank = rank_of(rewriter, node->inputs[0]);
    if (!was_last(rewriter, node->inputs[0], rank) || rank_of(rewriter, node->outputs[0]) != rank)
        return;
    tn_draft resize = tn_draft_of(node);
    tn_attr *listed = &resize.attrs[TN_RESIZE_AXES];
    int64_t axes[TN_MAX_RANK];
    int count = listed->count ? listed->count : rank;
    for (int i = 0; i < count; i++)
        axes[i] = to_first(rank).axes[listed->count ? tn_axis(listed->ints[i], rank) : i];
    *listed = (tn_attr){.ints = axes, .count = count};
    resize.inputs[0] = emit_last(rewriter, node->inputs[0], rank);
    int result = tn_emit_draft(rewriter, &resize);
    if (is_served_as_well(rewriter, result, node))
        replace_transposed(rewriter, result, to_first(rank));
}

/* What is left of `perm` once the result's axes in `dropped` are gone. */
static tn_perm without_axes(tn_perm perm, uint32_t dropped) {
    tn_perm rest = {0};
    for (int i = 0; i < perm.rank; i++) {
        if (dropped >> i & 1)
            continue;
        for (int j = 0; j < perm.rank; j++)
            rest.axes[rest.rank] += !(dropped >> j & 1) && perm.axes[j] < perm.axes[i];
        rest.rank++;
    }
    return rest;
}

static void sink_through_reduction(tn_rewriter *rewriter, const tn_node *node) {
    int rank = rank_of(rewriter, node->inputs[0]), count = 0;
    uint32_t reduced =
        was_last(rewriter, node->inputs[0], rank) ? tn_known_reduced_axes(rewriter, node) : 0;
    if (!reduced)
        return;
    int64_t axes[TN_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        if (reduced >> to_last(rank).axes[axis] & 1)
            axes[count++] = axis;
    tn_draft draft = tn_draft_of(node);
    draft.inputs[0] = emit_last(rewriter, node->inputs[0], rank);
    draft.inputs[1] = TN_NO_VALUE;
    draft.attrs[TN_REDUCE_AXES] = (tn_attr){.ints = axes, .count = count};
    int result = tn_emit_draft(rewriter, &draft);
    uint32_t dropped = node->attrs[TN_REDUCE_KEEP_DIMS].i ? 0 : reduced;
    if (is_served_as_well(rewriter, result, node))
        replace_transposed(rewriter, result, without_axes(to_first(rank), dropped));
}

/* As arithmetic it has tuned kernels. With the channels last, its vectors broadcast as they are. */
static void expand_batch_norm(tn_rewriter *rewriter, const tn_node *node) {
    enum { X, SCALE, BIAS, MEAN, VARIANCE, INPUTS };
    int inputs[INPUTS], x = node->inputs[X], rank = rank_of(rewriter, x);
    const bool is_last = was_last(rewriter, x, rank);
    if (rank < 2 || tn_known(rewriter, x)->dims[1] < 0 ||
        (!is_last && tn_rewrite_is_served(rewriter, node->outputs[0])))
        return;
    tn_emitter *emit = &rewriter->emit;
    for (int i = X; i < INPUTS; i++) {
        int input = node->inputs[i];
        if (tn_known(rewriter, input)->dtype == TENON_FLOAT64 ||
            (i != X && (!tn_is_constant(rewriter, input) || rank_of(rewriter, input) != 1)))
            return;
        if (i == X && is_last)
            input = emit_last(rewriter, x, rank);
        else if (i != X && !is_last)
            input = tn_spell_per_channel(emit, input, x);
        inputs[i] = tn_spell_widen(emit, input);
    }
    int epsilon = tn_emit_scalar(emit, TENON_FLOAT32, node->attrs[TN_BATCH_NORM_EPSILON].f);
    int variance = tn_spell_binary(emit, &tn_op_add, inputs[VARIANCE], epsilon);
    int deviation = tn_spell_unary(emit, &tn_op_sqrt, variance);
    int scale = tn_spell_binary(emit, &tn_op_div, inputs[SCALE], deviation);
    if (is_last)
        inputs[BIAS] = tn_spell_binary(emit, &tn_op_sub, inputs[BIAS],
                                       tn_spell_binary(emit, &tn_op_mul, inputs[MEAN], scale));
    else /* Raw features may lie far from 0, where scaling them first would lose digits. */
        inputs[X] = tn_spell_binary(emit, &tn_op_sub, inputs[X], inputs[MEAN]);
    int scaled = tn_spell_binary(emit, &tn_op_mul, inputs[X], scale);
    int sum = tn_spell_binary(emit, &tn_op_add, scaled, inputs[BIAS]);
    int result = tn_spell_cast_like(emit, sum, x);
    if (!is_last)
        tn_replace_if_served(rewriter, result);
    else if (is_served_as_well(rewriter, result, node))
        replace_transposed(rewriter, result, to_first(rank));
}

static void move_softmax(tn_rewriter *rewriter, const tn_node *node) {
    int rank = rank_of(rewriter, node->inputs[0]);
    if (rank < 2 || tn_rewrite_is_served(rewriter, node->outputs[0]))
        return;
    tn_perm perm = tn_perm_identity(rank);
    int axis = tn_axis(node->attrs[TN_SOFTMAX_AXIS].i, rank);
    for (int i = axis; i < rank; i++)
        perm.axes[i] = i + 1 < rank ? i + 1 : axis;
    int rows = tn_emit_transposed(rewriter, node->inputs[0], perm);
    int result = tn_emit(&rewriter->emit, node->op, &(tn_attr){.i = -1}, &rows, 1);
    if (tn_rewrite_is_served(rewriter, result))
        replace_transposed(rewriter, result, tn_perm_inverse(perm));
}

const tn_rewrite tn_channels_last_rewrites[] = {
    {TN_STAGE_LAY_OUT, &tn_op_softmax, move_softmax},
    {TN_STAGE_LAY_OUT, &tn_op_conv, move_conv},
    {TN_STAGE_LAY_OUT, &tn_op_quantized_conv, move_conv},
    {TN_STAGE_LAY_OUT, &tn_op_conv_transpose, move_conv},
    {TN_STAGE_LAY_OUT, &tn_op_resize, sink_through_resize},
    {TN_STAGE_LAY_OUT, &tn_op_slice, sink_through_slice_or_pad},
    {TN_STAGE_LAY_OUT, &tn_op_pad, sink_through_slice_or_pad},
    {TN_STAGE_LAY_OUT, &tn_op_max_pool, sink_through_pool},
    {TN_STAGE_LAY_OUT, &tn_op_max_pool_gradient, sink_through_pool},
    {TN_STAGE_LAY_OUT, &tn_op_average_pool, sink_through_pool},
    {TN_STAGE_LAY_OUT, &tn_op_concat, sink_through_concat},
    {TN_STAGE_LAY_OUT, &tn_op_split, sink_through_split},
    {TN_STAGE_LAY_OUT, &tn_op_batch_norm, expand_batch_norm},
    {TN_STAGE_LAY_OUT, &tn_op_reduce_sum, sink_through_reduction},
    {TN_STAGE_LAY_OUT, &tn_op_reduce_mean, sink_through_reduction},
    {TN_STAGE_LAY_OUT, &tn_op_reduce_l2, sink_through_reduction},
    {TN_STAGE_LAY_OUT, &tn_op_reduce_max, sink_through_reduction},
    {TN_STAGE_LAY_OUT, &tn_op_reduce_min, sink_through_reduction},
    {TN_STAGE_LAY_OUT, NULL, sink_through_elementwise},
    {0}};
