/* Shape arithmetic that families and kernels share. It allows for dynamic dimensions. */
#ifndef TENON_OPS_SHAPES_H
#define TENON_OPS_SHAPES_H

#include "runtime/op/op.h"

/* Turns an axis in [-rank, rank) into one in [0, rank), or fails. */
tenon_status tn_resolve_axis(int64_t axis, int rank, int *resolved);
/* The same, for an axis that has been checked. */
static inline int tn_axis(int64_t axis, int rank) {
    return (int)(axis < 0 ? axis + rank : axis);
}

/* Whether two dimensions can be equal. */
static inline bool tn_dims_agree(int64_t a, int64_t b) {
    return a == b || a < 0 || b < 0;
}

/* Widens `shape` to its broadcast with `other`, or fails. */
tenon_status tn_broadcast_with(tn_tensor *shape, const tn_tensor *other);
/* Strides that read `tensor` as if broadcast to `rank` axes: 0 where it has one element. */
void tn_broadcast_strides(const tn_tensor *tensor, int rank, int64_t strides[TN_MAX_RANK]);

/* Shape rules: output 0 is like input 0; or is the broadcast of all the inputs. */
tenon_status tn_infer_like_input(const tn_call *call);
tenon_status tn_infer_broadcast(const tn_call *call);

#endif
