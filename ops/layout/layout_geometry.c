#include "ops/layout/layout.h"
#include "ops/lists.h"

int tn_transpose_source(const tn_call *call, int axis) {
    const tn_attr *perm = &call->attrs[TN_TRANSPOSE_PERM];
    int rank = call->inputs[0].rank;
    return perm->count ? tn_axis(perm->ints[axis], rank) : rank - 1 - axis;
}

tn_strided tn_transpose_measure(const tn_call *call) {
    int64_t dense[TN_MAX_RANK];
    tn_strided source = {0};
    tn_dense_strides(&call->inputs[0], dense);
    for (int axis = 0; axis < call->inputs[0].rank; axis++)
        source.strides[axis] = dense[tn_transpose_source(call, axis)];
    return source;
}

static int64_t clamp_position(int64_t position, int64_t size, int64_t least, int64_t most) {
    position += position < 0 ? size : 0;
    return position > most ? most : position < least ? least : position;
}

/* Gives the number of elements taken, and clamps `start` and `step` so that no stride overflows. */
static int64_t slice_axis(int64_t size, int64_t *start, int64_t end, int64_t *step) {
    if (size == 0)
        return *start = *step = 0;
    int64_t backward = *step < 0;
    *step = *step > size ? size : *step < -size ? -size : *step;
    *start = clamp_position(*start, size, 0, size - backward);
    end = clamp_position(end, size, -backward, size - backward);
    int64_t distance = backward ? *start - end : end - *start;
    return distance <= 0 ? 0 : (distance - 1) / (backward ? -*step : *step) + 1;
}

tenon_status tn_slice_resolve(const tn_call *call, tn_tensor *shape, int64_t first[TN_MAX_RANK],
                              int64_t step[TN_MAX_RANK]) {
    const tn_tensor *x = &call->inputs[0];
    bool has_steps = tn_optional_input(call, 4);
    tn_list starts, ends, axes, steps;
    TN_TRY(tn_read_list(call, 1, "starts", x->rank, &starts));
    TN_TRY(tn_read_list(call, 2, "ends", x->rank, &ends));
    TN_TRY(tn_read_axes(call, 3, starts.count, &axes));
    TN_TRY(tn_read_list(call, 4, "steps", x->rank, &steps));
    if (!tn_dims_agree(axes.count, starts.count) || !tn_dims_agree(axes.count, ends.count) ||
        (has_steps && !tn_dims_agree(axes.count, steps.count)))
        return tn_invalid("starts, ends, axes and steps must have one length");
    tn_copy_shape(shape, x);
    for (int axis = 0; axis < x->rank; axis++) {
        first[axis] = 0;
        step[axis] = 1;
    }
    if (!axes.known)
        tn_forget_dims(shape, x->rank);
    for (int i = 0; axes.known && i < axes.count; i++) {
        int64_t axis = axes.items[i];
        first[axis] = starts.items[i];
        if (has_steps && steps.known && (step[axis] = steps.items[i]) == 0)
            return tn_invalid("a step is 0");
        shape->dims[axis] =
            starts.known && ends.known && steps.known && x->dims[axis] >= 0
                ? slice_axis(x->dims[axis], &first[axis], ends.items[i], &step[axis])
                : TENON_DYNAMIC;
    }
    return TENON_OK;
}

tn_strided tn_slice_measure(const tn_call *call) {
    int64_t first[TN_MAX_RANK], step[TN_MAX_RANK];
    tn_tensor shape;
    tn_strided source = {0};
    if (tn_slice_resolve(call, &shape, first, step) != TENON_OK)
        return source;
    tn_dense_strides(&call->inputs[0], source.strides);
    for (int axis = 0; axis < shape.rank; axis++) {
        source.offset += first[axis] * source.strides[axis];
        source.strides[axis] *= step[axis];
    }
    return source;
}

tn_strided tn_expand_measure(const tn_call *call) {
    tn_strided source = {0};
    tn_broadcast_strides(&call->inputs[0], call->outputs[0].rank, source.strides);
    return source;
}
