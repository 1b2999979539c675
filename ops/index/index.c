#include "ops/index/index.h"
#include "ops/lists.h"

#include <inttypes.h>

static const tn_attr_spec axis_attrs[] = {{.name = "axis", .kind = TN_ATTR_INT}};

static tenon_status infer_gather(const tn_call *call) {
    const tn_tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    tn_tensor *out = &call->outputs[0];
    int axis;
    TN_TRY(tn_resolve_axis(call->attrs[TN_GATHER_AXIS].i, x->rank, &axis));
    out->rank = 0;
    TN_TRY(tn_append_dims(out, x, 0, axis));
    TN_TRY(tn_append_dims(out, indices, 0, indices->rank));
    return tn_append_dims(out, x, axis + 1, x->rank);
}

const tn_op tn_op_gather = {.name = "gather",
                            .input_names = "x,indices",
                            .min_inputs = 2,
                            .max_inputs = 2,
                            TN_ATTRS(axis_attrs),
                            .infer_dtypes = tn_infer_index_dtypes,
                            .infer_shapes = infer_gather};

static tenon_status infer_gather_elements(const tn_call *call) {
    const tn_tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    int indexed;
    TN_TRY(tn_resolve_axis(call->attrs[TN_GATHER_AXIS].i, x->rank, &indexed));
    if (indices->rank != x->rank)
        return tn_invalid("indices has rank %d, but x has rank %d", indices->rank, x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        if (axis != indexed && x->dims[axis] >= 0 && indices->dims[axis] > x->dims[axis])
            return tn_invalid("indices is larger than x on axis %d", axis);
    tn_copy_shape(&call->outputs[0], indices);
    return TENON_OK;
}

const tn_op tn_op_gather_elements = {.name = "gather_elements",
                                     .input_names = "x,indices",
                                     .min_inputs = 2,
                                     .max_inputs = 2,
                                     TN_ATTRS(axis_attrs),
                                     .infer_dtypes = tn_infer_index_dtypes,
                                     .infer_shapes = infer_gather_elements};

/* The shape of the slices of x that the tuples along the last axis of indices pick. */
static tenon_status infer_picked(const tn_call *call, int64_t batch_dims, tn_tensor *picked) {
    const tn_tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    if (batch_dims < 0 || batch_dims >= x->rank || batch_dims >= indices->rank)
        return tn_invalid("x and indices must each have more than %" PRId64 " axes", batch_dims);
    for (int axis = 0; axis < batch_dims; axis++)
        if (!tn_dims_agree(x->dims[axis], indices->dims[axis]))
            return tn_invalid("x and indices differ on batch axis %d", axis);
    int64_t depth = indices->dims[indices->rank - 1];
    if (depth > x->rank - batch_dims)
        return tn_invalid("each index has %" PRId64 " coordinates, but x has %d axes to index",
                          depth, x->rank - (int)batch_dims);
    picked->rank = depth < 0 ? TENON_DYNAMIC : 0;
    if (depth < 0)
        return TENON_OK;
    TN_TRY(tn_append_dims(picked, indices, 0, indices->rank - 1));
    return tn_append_dims(picked, x, (int)(batch_dims + depth), x->rank);
}

static tenon_status infer_gather_nd(const tn_call *call) {
    return infer_picked(call, call->attrs[TN_GATHER_ND_BATCH_DIMS].i, &call->outputs[0]);
}

static const tn_attr_spec gather_nd_attrs[] = {{.name = "batch_dims", .kind = TN_ATTR_INT}};

const tn_op tn_op_gather_nd = {.name = "gather_nd",
                               .input_names = "x,indices",
                               .min_inputs = 2,
                               .max_inputs = 2,
                               TN_ATTRS(gather_nd_attrs),
                               .infer_dtypes = tn_infer_index_dtypes,
                               .infer_shapes = infer_gather_nd};
