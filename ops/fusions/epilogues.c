/* The bias, addend and activation that follow fc or conv become part of it. */
#include "ops/elementwise/elementwise.h"
#include "ops/fusions/fusions.h"
#include "ops/fusions/match.h"
#include "ops/linear/linear.h"
#include "ops/quantize/quantize.h"
#include "ops/window/window.h"

#include <math.h>

enum { MOST_VIEWS = 4 };

static bool is_fc(const tn_op *op) {
    return op == &tn_op_fc || op == &tn_op_quantized_fc || op == &tn_op_fc_4bit;
}

/* An fc or a conv that has no activation yet. */
static const tn_node *match_product(const tn_rewriter *rewriter, int value) {
    const tn_node *node = tn_match(rewriter, value, NULL);
    return node &&
                   (is_fc(node->op) || node->op == &tn_op_conv ||
                    node->op == &tn_op_quantized_conv || node->op == &tn_op_conv_transpose) &&
                   node->attrs[TN_EPILOGUE_ACTIVATION].i == TN_ACTIVATION_NONE &&
                   tn_is_float(rewriter, value)
               ? node
               : NULL;
}

static bool is_bias_of_fc(const tn_rewriter *rewriter, int value, const tn_node *product) {
    const tn_tensor *bias = tn_known(rewriter, value);
    const tn_tensor *result = tn_known(rewriter, product->outputs[0]);
    if (!is_fc(product->op) || !tn_is_constant(rewriter, value) || bias->rank < 1 ||
        bias->rank > result->rank)
        return false;
    int64_t columns = result->dims[result->rank - 1];
    return bias->dims[bias->rank - 1] == columns && tn_element_count(bias) == columns;
}

static int emit_as_vector(tn_rewriter *rewriter, int constant) {
    tn_tensor vector = *tn_known(rewriter, constant);
    if (vector.rank == 1)
        return constant;
    vector.dims[0] = tn_element_count(&vector);
    vector.rank = 1;
    return tn_emit_constant(&rewriter->emit, &vector);
}

static void absorb_sum(tn_rewriter *rewriter, const tn_node *node) {
    for (int side = 0; side < 2; side++) {
        const tn_node *product = match_product(rewriter, node->inputs[side]);
        if (!product || tn_node_input(product, TN_PRODUCT_ADDEND) != TN_NO_VALUE)
            continue;
        tn_draft draft = tn_draft_of(product);
        int other = node->inputs[1 - side];
        if (draft.inputs[TN_PRODUCT_BIAS] == TN_NO_VALUE && is_bias_of_fc(rewriter, other, product))
            draft.inputs[TN_PRODUCT_BIAS] = emit_as_vector(rewriter, other);
        else
            draft.inputs[TN_PRODUCT_ADDEND] = other;
        tn_rewrite_name_after(rewriter, product);
        tn_replace_if_served(rewriter, tn_emit_draft(rewriter, &draft));
        return;
    }
}

static bool read_bound(const tn_rewriter *rewriter, const tn_node *clip, int input, double *bound) {
    int value = tn_node_input(clip, input);
    return value == TN_NO_VALUE || tn_match_scalar_for(rewriter, value, clip->inputs[0], bound);
}

/* Kernels get the two numbers as floats, so they must be exact as such. */
static bool read_settings(const tn_rewriter *rewriter, const tn_node *node, tn_attr *attrs) {
    double *alpha = &attrs[TN_EPILOGUE_ALPHA].f, *beta = &attrs[TN_EPILOGUE_BETA].f;
    *alpha = node->op->attr_count > TN_UNARY_ALPHA ? node->attrs[TN_UNARY_ALPHA].f : 0;
    *beta = node->op->attr_count > TN_UNARY_BETA ? node->attrs[TN_UNARY_BETA].f : 0;
    if (node->op == &tn_op_clip) {
        *alpha = -INFINITY;
        *beta = INFINITY;
        if (!read_bound(rewriter, node, 1, alpha) || !read_bound(rewriter, node, 2, beta) ||
            !(*alpha <= *beta))
            return false;
    }
    return tn_known(rewriter, node->inputs[0])->dtype != TENON_FLOAT64 ||
           ((float)*alpha == *alpha && (float)*beta == *beta);
}

/* It looks through views, since exporters flatten the rows for Gemm and restore them after. */
static void absorb_activation(tn_rewriter *rewriter, const tn_node *node) {
    int kind = TN_ACTIVATION_COUNT - 1;
    while (kind != TN_ACTIVATION_NONE && tn_activation_ops[kind] != node->op)
        kind--;
    if (kind == TN_ACTIVATION_NONE)
        return;
    const tn_node *views[MOST_VIEWS], *view;
    int value = node->inputs[0], view_count = 0;
    while (view_count < MOST_VIEWS && (view = tn_match(rewriter, value, NULL)) &&
           view->op->flags & TN_OP_VIEW) {
        views[view_count++] = view;
        value = view->inputs[0];
    }
    const tn_node *product = match_product(rewriter, value);
    if (!product)
        return;
    tn_draft draft = tn_draft_of(product);
    draft.attrs[TN_EPILOGUE_ACTIVATION].i = kind;
    if (!read_settings(rewriter, node, draft.attrs))
        return;
    tn_rewrite_name_after(rewriter, product);
    value = tn_emit_draft(rewriter, &draft);
    if (!tn_rewrite_is_served(rewriter, value))
        return;
    while (view_count > 0) {
        draft = tn_draft_of(views[--view_count]);
        draft.inputs[0] = value;
        value = tn_emit_draft(rewriter, &draft);
    }
    tn_replace(rewriter, value);
}

/* They run again while laying out, for backends that serve conv with channels last only. */
const tn_rewrite tn_epilogue_rewrites[] = {{TN_STAGE_FUSE, &tn_op_add, absorb_sum},
                                           {TN_STAGE_FUSE, NULL, absorb_activation},
                                           {TN_STAGE_LAY_OUT, &tn_op_add, absorb_sum},
                                           {TN_STAGE_LAY_OUT, NULL, absorb_activation},
                                           {0}};
