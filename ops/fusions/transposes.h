/* Permutations of axes, for the patterns that look through transposes. */
#ifndef TENON_OPS_FUSIONS_TRANSPOSES_H
#define TENON_OPS_FUSIONS_TRANSPOSES_H

#include "ops/fusions/match.h"

/* Axis i of the result is axis axes[i] of the source. */
typedef struct tn_perm {
    int rank;
    int64_t axes[TN_MAX_RANK];
} tn_perm;

tn_perm tn_perm_identity(int rank);
tn_perm tn_perm_swapping_last(int rank);
tn_perm tn_perm_inverse(tn_perm perm);
/* Transposing by `first` and then by `second`. */
tn_perm tn_perm_then(tn_perm first, tn_perm second);
bool tn_perm_equal(tn_perm a, tn_perm b);

static inline tn_attr tn_perm_attr(const tn_perm *perm) {
    return (tn_attr){.ints = perm->axes, .count = perm->rank};
}

/* Whether a transpose of known rank computes `value`; it may have other readers. */
bool tn_match_transpose(const tn_rewriter *rewriter, int value, int *source, tn_perm *perm);

/* These two take a tensor of lower rank as broadcasting does. */

/* Whether only axes of length 1 move, so that no element does. */
bool tn_perm_keeps_order(const tn_tensor *tensor, tn_perm perm);
/* Merges with a transpose that computes `value`, and emits nothing where the two cancel. */
int tn_emit_transposed(tn_rewriter *rewriter, int value, tn_perm perm);

#endif
