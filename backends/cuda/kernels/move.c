/* Ops that move elements of any dtype. */
#include "backends/cuda/kernels/kernels.h"
#include "ops/generate/generate.h"
#include "ops/index/index.h"
#include "ops/layout/layout.h"
#include "ops/shapes.h"

static int element_bytes(const tn_tensor *tensor) {
    return (int)tn_dtype_size(tensor->dtype);
}

static char *element_at(const tn_tensor *tensor, int64_t offset) {
    return (char *)tensor->data + offset * element_bytes(tensor);
}

static tenon_status run_fill(tn_launch *launch) {
    const tn_tensor *out = launch->call.outputs;
    cuda_move move = {.walk = cuda_walk_broadcast(out, CUDA_EVERY_AXIS, out, 1),
                      .to = out->data,
                      .element_bytes = element_bytes(out)};
    tn_store_double(out->dtype, &move.bits, 0, launch->call.attrs[TN_FILL_VALUE].f);
    return CUDA_LAUNCH(move, launch->stream, &move);
}

/* Fills the output, taken to have `shape`, from input 0. */
static tenon_status move_strided(tn_launch *launch, const tn_tensor *shape, tn_strided source) {
    const tn_tensor *x = launch->call.inputs;
    int64_t dense[TN_MAX_RANK];
    tn_dense_strides(shape, dense);
    cuda_move move = {.walk = CUDA_NO_AXES,
                      .to = launch->call.outputs->data,
                      .from = element_at(x, source.offset),
                      .element_bytes = element_bytes(x)};
    for (int axis = 0; axis < shape->rank; axis++)
        cuda_walk_add(&move.walk, shape->dims[axis],
                      CUDA_STRIDES(dense[axis], source.strides[axis]));
    return CUDA_LAUNCH(move, launch->stream, &move);
}

static tenon_status run_transpose(tn_launch *launch) {
    return move_strided(launch, launch->call.outputs, tn_transpose_measure(&launch->call));
}

static tenon_status run_slice(tn_launch *launch) {
    return move_strided(launch, launch->call.outputs, tn_slice_measure(&launch->call));
}

static tenon_status run_expand(tn_launch *launch) {
    return move_strided(launch, launch->call.outputs, tn_expand_measure(&launch->call));
}

static tenon_status run_tile(tn_launch *launch) {
    const tn_tensor *x = launch->call.inputs, *out = launch->call.outputs;
    tn_tensor shape = {.rank = 2 * x->rank};
    tn_strided source = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        shape.dims[2 * axis] = out->dims[axis] / x->dims[axis];
        shape.dims[2 * axis + 1] = x->dims[axis];
        source.strides[2 * axis + 1] = tn_dims_product(x, axis + 1, x->rank);
    }
    return move_strided(launch, &shape, source);
}

static tenon_status move_parts(tn_launch *launch, int64_t given_axis, bool joining) {
    const tn_call *call = &launch->call;
    const tn_tensor *whole = joining ? call->outputs : call->inputs;
    const tn_tensor *parts = joining ? call->inputs : call->outputs;
    int axis = tn_axis(given_axis, whole->rank);
    int64_t whole_width = tn_dims_product(whole, axis, whole->rank), start = 0;
    for (int i = 0; i < (joining ? call->input_count : call->output_count); i++) {
        int64_t width = tn_dims_product(&parts[i], axis, whole->rank);
        cuda_move move = {.walk = CUDA_NO_AXES,
                          .to = joining ? element_at(whole, start) : parts[i].data,
                          .from = joining ? parts[i].data : element_at(whole, start),
                          .element_bytes = element_bytes(whole)};
        cuda_walk_add(&move.walk, tn_dims_product(whole, 0, axis),
                      joining ? CUDA_STRIDES(whole_width, width)
                              : CUDA_STRIDES(width, whole_width));
        cuda_walk_add(&move.walk, width, CUDA_STRIDES(1, 1));
        TN_TRY(CUDA_LAUNCH(move, launch->stream, &move));
        start += width;
    }
    return TENON_OK;
}

static tenon_status run_concat(tn_launch *launch) {
    return move_parts(launch, launch->call.attrs[TN_CONCAT_AXIS].i, true);
}

static tenon_status run_split(tn_launch *launch) {
    return move_parts(launch, launch->call.attrs[TN_SPLIT_AXIS].i, false);
}

/* The indices choose along `depth` axes of input 0, from `axis` on. */
static tenon_status launch_gather(tn_launch *launch, const cuda_walk *walk, int axis, int depth) {
    const tn_tensor *x = launch->call.inputs;
    cuda_gather gather = {.walk = *walk,
                          .to = launch->call.outputs->data,
                          .from = x->data,
                          .indices = cuda_operand_of(&launch->call.inputs[1]),
                          .element_bytes = element_bytes(x),
                          .depth = depth,
                          .fault = ((cuda_stream *)launch->stream)->fault_on_device};
    for (int i = 0; i < depth; i++) {
        gather.sizes[i] = x->dims[axis + i];
        gather.strides[i] = tn_dims_product(x, axis + i + 1, x->rank);
    }
    return CUDA_LAUNCH(gather, launch->stream, &gather);
}

static tenon_status run_gather(tn_launch *launch) {
    const tn_tensor *x = &launch->call.inputs[0], *indices = &launch->call.inputs[1];
    int axis = tn_axis(launch->call.attrs[TN_GATHER_AXIS].i, x->rank);
    cuda_walk walk = CUDA_NO_AXES;
    cuda_walk_add(&walk, tn_dims_product(x, 0, axis),
                  CUDA_STRIDES(tn_dims_product(x, axis, x->rank), 0));
    cuda_walk_add(&walk, tn_element_count(indices), CUDA_STRIDES(0, 1));
    cuda_walk_add(&walk, tn_dims_product(x, axis + 1, x->rank), CUDA_STRIDES(1, 0));
    return launch_gather(launch, &walk, axis, 1);
}

static tenon_status run_gather_elements(tn_launch *launch) {
    const tn_tensor *x = &launch->call.inputs[0], *indices = &launch->call.inputs[1];
    int chosen = tn_axis(launch->call.attrs[TN_GATHER_AXIS].i, x->rank);
    cuda_walk walk = CUDA_NO_AXES;
    for (int axis = 0; axis < x->rank; axis++)
        cuda_walk_add(&walk, indices->dims[axis],
                      CUDA_STRIDES(axis == chosen ? 0 : tn_dims_product(x, axis + 1, x->rank),
                                   tn_dims_product(indices, axis + 1, x->rank)));
    return launch_gather(launch, &walk, chosen, 1);
}

static tenon_status run_gather_nd(tn_launch *launch) {
    const tn_tensor *x = &launch->call.inputs[0], *indices = &launch->call.inputs[1];
    int batch_axes = (int)launch->call.attrs[TN_GATHER_ND_BATCH_DIMS].i;
    int last = indices->rank - 1, depth = (int)indices->dims[last];
    int64_t per_batch = tn_dims_product(indices, batch_axes, last);
    cuda_walk walk = CUDA_NO_AXES;
    cuda_walk_add(&walk, tn_dims_product(indices, 0, batch_axes),
                  CUDA_STRIDES(tn_dims_product(x, batch_axes, x->rank), per_batch * depth));
    cuda_walk_add(&walk, per_batch, CUDA_STRIDES(0, depth));
    cuda_walk_add(&walk, tn_dims_product(x, batch_axes + depth, x->rank), CUDA_STRIDES(1, 0));
    return launch_gather(launch, &walk, batch_axes, depth);
}

const cuda_stages cuda_fill_stages = {.run = run_fill};
const cuda_stages cuda_transpose_stages = {.run = run_transpose};
const cuda_stages cuda_slice_stages = {.run = run_slice};
const cuda_stages cuda_expand_stages = {.run = run_expand};
const cuda_stages cuda_tile_stages = {.run = run_tile};
const cuda_stages cuda_concat_stages = {.run = run_concat};
const cuda_stages cuda_split_stages = {.run = run_split};
const cuda_stages cuda_gather_stages = {.run = run_gather};
const cuda_stages cuda_gather_elements_stages = {.run = run_gather_elements};
const cuda_stages cuda_gather_nd_stages = {.run = run_gather_nd};
