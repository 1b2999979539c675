#include "ops/index/index.h"
#include "backends/reference/move.h"
#include "ops/shapes.h"

static tenon_status run_gather(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    int axis = tn_axis(call->attrs[TN_GATHER_AXIS].i, x->rank);
    int64_t rows = tn_dims_product(x, 0, axis), width = tn_dims_product(x, axis + 1, x->rank);
    int64_t count = tn_element_count(indices), index;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < count; i++) {
            TN_TRY(tn_load_index(indices, i, x->dims[axis], &index));
            tn_move(call->outputs, (row * count + i) * width, x,
                    (row * x->dims[axis] + index) * width, width);
        }
    }
    return TENON_OK;
}

/* What an op does with `width` elements at `offset` in x, and at `position` in index order. */
typedef void (*visitor)(const tn_call *call, int64_t offset, int64_t position, int64_t width);

static tenon_status visit_elements(const tn_call *call, int64_t given_axis, visitor visit) {
    const tn_tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    int axis = tn_axis(given_axis, x->rank);
    int64_t strides[TN_MAX_RANK], index;
    tn_dense_strides(x, strides);
    int64_t axis_stride = strides[axis];
    strides[axis] = 0;
    tn_walk walk = tn_walk_over(indices);
    tn_walk_follow(&walk, 0, strides);
    while (tn_walk_next(&walk)) {
        for (int i = 0; i < walk.length; i++) {
            TN_TRY(tn_load_index(indices, walk.position + i, x->dims[axis], &index));
            visit(call, walk.offset[0] + i * walk.step[0] + index * axis_stride, walk.position + i,
                  1);
        }
    }
    return TENON_OK;
}

static tenon_status visit_slices(const tn_call *call, int batch_dims, visitor visit) {
    const tn_tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    int last = indices->rank - 1, depth = (int)indices->dims[last];
    int64_t width = tn_dims_product(x, batch_dims + depth, x->rank);
    int64_t per_batch = tn_dims_product(indices, batch_dims, last);
    int64_t count = tn_dims_product(indices, 0, last), index;
    for (int64_t i = 0; i < count; i++) {
        int64_t slice = i / per_batch;
        for (int k = 0; k < depth; k++) {
            TN_TRY(tn_load_index(indices, i * depth + k, x->dims[batch_dims + k], &index));
            slice = slice * x->dims[batch_dims + k] + index;
        }
        visit(call, slice * width, i * width, width);
    }
    return TENON_OK;
}

static void pick(const tn_call *call, int64_t offset, int64_t position, int64_t width) {
    tn_move(call->outputs, position, call->inputs, offset, width);
}

static tenon_status run_gather_elements(tn_launch *launch) {
    return visit_elements(&launch->call, launch->call.attrs[TN_GATHER_AXIS].i, pick);
}

static tenon_status run_gather_nd(tn_launch *launch) {
    return visit_slices(&launch->call, (int)launch->call.attrs[TN_GATHER_ND_BATCH_DIMS].i, pick);
}

const tn_kernel tn_reference_index[] = {
    {.op = "gather", .unaligned_inputs = TN_EVERY_INPUT, .run = run_gather},
    {.op = "gather_elements", .unaligned_inputs = TN_EVERY_INPUT, .run = run_gather_elements},
    {.op = "gather_nd", .unaligned_inputs = TN_EVERY_INPUT, .run = run_gather_nd},
    {0},
};
