/* Ops that tenon_map computes, and range. */
#include "ops/elementwise/elementwise.h"
#include "backends/cuda/kernels/kernels.h"
#include "ops/elementwise/activation.h"
#include "ops/normalize/normalize.h"

_Static_assert((int)CUDA_SILU == (int)TN_ACTIVATION_SILU, "the activations are numbered alike");

static tenon_status launch_map(tn_launch *launch, cuda_map map, const tn_tensor *inputs,
                               int count) {
    const tn_tensor *out = launch->call.outputs;
    map.walk = cuda_walk_broadcast(out, CUDA_EVERY_AXIS, inputs, count);
    map.out = cuda_operand_of(out);
    map.real = (map.function == CUDA_WHERE ? out : inputs)->dtype == TENON_FLOAT32;
    for (int i = 0; i < count; i++)
        map.inputs[i] = cuda_operand_of(&inputs[i]);
    return CUDA_LAUNCH(map, launch->stream, &map);
}

static tenon_status run_map(tn_launch *launch) {
    const tn_call *call = &launch->call;
    cuda_function function = (cuda_function)launch->kernel->variant;
    cuda_map map = {.function = function};
    if (function <= CUDA_SILU)
        map = (cuda_map){.activation = function};
    if (function == CUDA_LEAKY_RELU || function == CUDA_HARD_SIGMOID)
        map.alpha = (float)call->attrs[TN_UNARY_ALPHA].f;
    if (function == CUDA_HARD_SIGMOID)
        map.beta = (float)call->attrs[TN_UNARY_BETA].f;
    return launch_map(launch, map, call->inputs, call->input_count);
}

tn_tensor cuda_per_channel(tn_tensor vector, int rank) {
    vector.dims[0] = tn_element_count(&vector);
    for (vector.rank = 1; vector.rank < rank - 1; vector.rank++)
        vector.dims[vector.rank] = 1;
    return vector;
}

static tenon_status run_batch_norm(tn_launch *launch) {
    const tn_call *call = &launch->call;
    tn_tensor inputs[CUDA_MAX_OPERANDS] = {call->inputs[0]};
    for (int i = 1; i < CUDA_MAX_OPERANDS; i++)
        inputs[i] = cuda_per_channel(call->inputs[i], inputs[0].rank);
    cuda_map map = {.function = CUDA_BATCH_NORM,
                    .alpha = (float)call->attrs[TN_BATCH_NORM_EPSILON].f};
    return launch_map(launch, map, inputs, CUDA_MAX_OPERANDS);
}

/* Each launch adds up to two inputs to the total so far. */
static tenon_status run_sum(tn_launch *launch) {
    const tn_call *call = &launch->call;
    for (int next = 1; next == 1 || next < call->input_count; next += 2) {
        tn_tensor terms[3] = {next == 1 ? call->inputs[0] : call->outputs[0]};
        for (int i = 0; i < 2 && next + i < call->input_count; i++)
            terms[1 + i] = call->inputs[next + i];
        TN_TRY(launch_map(launch, (cuda_map){.function = CUDA_ADD}, terms, 3));
    }
    return TENON_OK;
}

tenon_status cuda_end_product(tn_launch *launch, const tn_tensor *product, const tn_tensor *bias,
                              const tn_tensor *addend) {
    tn_activation activation = tn_call_activation(&launch->call);
    if (!bias && !addend && activation.kind == TN_ACTIVATION_NONE)
        return TENON_OK;
    tn_tensor terms[3] = {*product, bias ? *bias : (tn_tensor){0},
                          addend ? *addend : (tn_tensor){0}};
    cuda_map map = {.function = CUDA_ADD,
                    .activation = (cuda_function)activation.kind,
                    .alpha = activation.alpha,
                    .beta = activation.beta};
    return launch_map(launch, map, terms, 3);
}

/* Its inputs decide a shape, so they are on the host. */
static tenon_status run_range(tn_launch *launch) {
    const tn_tensor *out = launch->call.outputs;
    const void *start = launch->call.inputs[0].data, *step = launch->call.inputs[2].data;
    cuda_range range = {.count = out->dims[0],
                        .out = cuda_operand_of(out),
                        .start = tn_load_double(out->dtype, start, 0),
                        .step = tn_load_double(out->dtype, step, 0),
                        .whole_start = tn_load_int(out->dtype, start, 0),
                        .whole_step = tn_load_int(out->dtype, step, 0)};
    return CUDA_LAUNCH(range, launch->stream, &range);
}

const cuda_stages cuda_map_stages = {.run = run_map};
const cuda_stages cuda_batch_norm_stages = {.run = run_batch_norm};
const cuda_stages cuda_sum_stages = {.run = run_sum};
const cuda_stages cuda_range_stages = {.run = run_range};
