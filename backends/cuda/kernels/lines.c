/* Softmax, layer_norm and reductions. */
#include "backends/cuda/kernels/kernels.h"
#include "ops/normalize/normalize.h"
#include "ops/reduce/reduce.h"
#include "ops/shapes.h"

static cuda_walk lines_along(const tn_tensor *x, int axis) {
    return cuda_walk_broadcast(x, ~(1U << axis), x, 1);
}

static tenon_status run_softmax(tn_launch *launch) {
    const tn_tensor *x = launch->call.inputs;
    int axis = tn_axis(launch->call.attrs[TN_SOFTMAX_AXIS].i, x->rank);
    cuda_softmax job = {.lines = lines_along(x, axis),
                        .length = x->dims[axis],
                        .step = tn_dims_product(x, axis + 1, x->rank),
                        .x = x->data,
                        .out = launch->call.outputs->data,
                        .scale = 1,
                        .logarithm = launch->kernel->variant};
    return CUDA_LAUNCH(softmax, launch->stream, &job);
}

static tenon_status run_layer_norm(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = call->inputs;
    uint32_t outer = (1U << tn_axis(call->attrs[TN_LAYER_NORM_AXIS].i, x->rank)) - 1;
    cuda_layer_norm job = {.lines = cuda_walk_broadcast(x, outer, x, call->input_count),
                           .terms = cuda_walk_broadcast(x, ~outer, x, call->input_count),
                           .x = x->data,
                           .scale = cuda_floats(call, 1),
                           .bias = cuda_floats(call, 2),
                           .out = call->outputs->data,
                           .epsilon = (float)call->attrs[TN_LAYER_NORM_EPSILON].f};
    return CUDA_LAUNCH(layer_norm, launch->stream, &job);
}

static cuda_reduce reduction_over(const tn_launch *launch, uint32_t axes) {
    const tn_tensor *x = launch->call.inputs;
    return (cuda_reduce){.lines = cuda_walk_broadcast(x, ~axes, x, 1),
                         .terms = cuda_walk_broadcast(x, axes, x, 1),
                         .x = cuda_operand_of(x),
                         .out = cuda_operand_of(launch->call.outputs),
                         .fold = (cuda_fold)launch->kernel->variant};
}

static tenon_status run_reduce(tn_launch *launch) {
    cuda_reduce job = reduction_over(launch, tn_reduced_axes(&launch->call));
    return CUDA_LAUNCH(reduce, launch->stream, &job);
}

static tenon_status run_arg(tn_launch *launch) {
    const tn_call *call = &launch->call;
    cuda_reduce job =
        reduction_over(launch, 1U << tn_axis(call->attrs[TN_ARG_AXIS].i, call->inputs->rank));
    job.position = true;
    job.last_position = call->attrs[TN_ARG_SELECT_LAST_INDEX].i;
    return CUDA_LAUNCH(reduce, launch->stream, &job);
}

static tenon_status run_cum_sum(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = &call->inputs[0], *given = &call->inputs[1];
    int axis = tn_axis(tn_load_int(given->dtype, given->data, 0), x->rank);
    cuda_scan job = {.lines = lines_along(x, axis),
                     .length = x->dims[axis],
                     .step = tn_dims_product(x, axis + 1, x->rank),
                     .x = cuda_operand_of(x),
                     .out = cuda_operand_of(call->outputs),
                     .exclusive = call->attrs[TN_CUMULATIVE_EXCLUSIVE].i,
                     .reverse = call->attrs[TN_CUMULATIVE_REVERSE].i};
    return CUDA_LAUNCH(scan, launch->stream, &job);
}

const cuda_stages cuda_softmax_stages = {.run = run_softmax};
const cuda_stages cuda_layer_norm_stages = {.run = run_layer_norm};
const cuda_stages cuda_reduce_stages = {.run = run_reduce};
const cuda_stages cuda_arg_stages = {.run = run_arg};
const cuda_stages cuda_cum_sum_stages = {.run = run_cum_sum};
