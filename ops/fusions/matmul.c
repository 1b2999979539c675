/* matmul takes over the transposes and factors around it, and becomes fc if it has a weight. */
#include "ops/elementwise/elementwise.h"
#include "ops/fusions/fusions.h"
#include "ops/fusions/transposes.h"
#include "ops/layout/layout.h"
#include "ops/linear/linear.h"

static bool scale_alpha(tn_draft *matmul, double factor) {
    double alpha = matmul->attrs[TN_MATMUL_ALPHA].f * factor;
    if (tn_is_plain_factor(alpha))
        matmul->attrs[TN_MATMUL_ALPHA].f = alpha;
    return tn_is_plain_factor(alpha);
}

static bool absorb_operand(const tn_rewriter *rewriter, tn_draft *matmul, int side) {
    int operand = matmul->inputs[side], source;
    tn_perm perm;
    double factor;
    if (tn_match_transpose(rewriter, operand, &source, &perm) && perm.rank >= 2 &&
        tn_perm_equal(perm, tn_perm_swapping_last(perm.rank))) {
        tn_attr *transposed = &matmul->attrs[side ? TN_MATMUL_TRANSPOSE_Y : TN_MATMUL_TRANSPOSE_X];
        transposed->i = !transposed->i;
    } else if (!tn_match_factor(rewriter, tn_match(rewriter, operand, NULL), &source, &factor) ||
               !scale_alpha(matmul, factor)) {
        return false;
    }
    matmul->inputs[side] = source;
    return true;
}

static void absorb_operands(tn_rewriter *rewriter, const tn_node *node) {
    tn_draft matmul = tn_draft_of(node);
    /* A transposed x would keep a product with a weight from becoming fc. */
    bool keep_x = tn_is_constant(rewriter, node->inputs[1]) &&
                  tn_match_shared(rewriter, node->inputs[0], &tn_op_transpose);
    if (absorb_operand(rewriter, &matmul, 1) || (!keep_x && absorb_operand(rewriter, &matmul, 0)))
        tn_replace(rewriter, tn_emit_draft(rewriter, &matmul));
}

static void absorb_later_factor(tn_rewriter *rewriter, const tn_node *node) {
    int product;
    double factor;
    if (!tn_match_factor(rewriter, node, &product, &factor))
        return;
    const tn_node *earlier = tn_match(rewriter, product, &tn_op_matmul);
    if (!earlier)
        return;
    tn_draft matmul = tn_draft_of(earlier);
    if (!scale_alpha(&matmul, factor))
        return;
    tn_rewrite_name_after(rewriter, earlier);
    tn_replace(rewriter, tn_emit_draft(rewriter, &matmul));
}

static void turn_into_fc(tn_rewriter *rewriter, const tn_node *node) {
    int x = node->inputs[0], weight = node->inputs[1], rank = tn_known(rewriter, x)->rank;
    tenon_dtype dtype = tn_known(rewriter, x)->dtype;
    double alpha = node->attrs[TN_MATMUL_ALPHA].f;
    if (rank < 2 || node->attrs[TN_MATMUL_TRANSPOSE_X].i || !tn_is_constant(rewriter, weight) ||
        tn_known(rewriter, weight)->rank != 2)
        return;
    /* Scaling a narrower weight would round it noticeably. */
    if (alpha != 1 && dtype != TENON_FLOAT32 && dtype != TENON_FLOAT64)
        return;
    if (alpha != 1) {
        int factor = tn_emit_scalar(&rewriter->emit, dtype, alpha);
        weight = tn_emit(&rewriter->emit, &tn_op_mul, NULL, TN_VALUES(weight, factor));
    }
    tn_draft fc = tn_draft_new(&tn_op_fc, x);
    fc.inputs[TN_PRODUCT_WEIGHT] = weight;
    fc.attrs[TN_FC_IN_NUM_COL_DIMS].i = rank - 1;
    fc.attrs[TN_FC_TRANSPOSE_WEIGHT].i = node->attrs[TN_MATMUL_TRANSPOSE_Y].i;
    tn_replace_if_served(rewriter, tn_emit_draft(rewriter, &fc));
}

const tn_rewrite tn_matmul_rewrites[] = {{TN_STAGE_SIMPLIFY, &tn_op_matmul, absorb_operands},
                                         {TN_STAGE_SIMPLIFY, &tn_op_mul, absorb_later_factor},
                                         {TN_STAGE_SIMPLIFY, &tn_op_div, absorb_later_factor},
                                         {TN_STAGE_FUSE, &tn_op_matmul, turn_into_fc},
                                         {0}};
