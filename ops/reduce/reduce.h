/* Reductions over a set of axes. */
#ifndef TENON_OPS_REDUCE_REDUCE_H
#define TENON_OPS_REDUCE_REDUCE_H

#include "runtime/op/catalog.h"

/* (x, optional axes). The axes come from the input if there is one, else from the attribute. No
 * axes means all, or with noop_with_empty_axes none. */
enum { TN_REDUCE_AXES, TN_REDUCE_KEEP_DIMS, TN_REDUCE_NOOP_WITH_EMPTY_AXES };
extern const tn_op tn_op_reduce_sum, tn_op_reduce_mean, tn_op_reduce_l2, tn_op_reduce_max,
    tn_op_reduce_min;

extern const tn_family tn_reduce_family;

/* A bit for each reduced axis of a call that has inferred and whose axes are known. */
uint32_t tn_reduced_axes(const tn_call *call);

#endif
