/* lstm, gru and rnn: one product takes the inputs of all steps, and then each step is a launch. A
 * row's variant is its number of gates. */
#include "ops/recurrent/recurrent.h"
#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/product.h"

/* The scratch holds three states, the product's result, and its workspace. */
enum { STATES = 3, GRU = 3, LSTM = 4 };

static size_t state_bytes(const tn_call *call) {
    return cuda_align_up(tn_tensor_bytes(&call->outputs[TN_RECURRENT_Y_H]));
}

static size_t workspace_offset(const tn_launch *launch) {
    size_t y_bytes = tn_tensor_bytes(&launch->call.outputs[TN_RECURRENT_Y]);
    return STATES * state_bytes(&launch->call) +
           cuda_align_up((size_t)launch->kernel->variant * y_bytes);
}

static tenon_status prepare_recurrent(tn_launch *launch) {
    const int64_t *x = launch->call.inputs[TN_RECURRENT_X].dims;
    const int64_t *w = launch->call.inputs[TN_RECURRENT_W].dims;
    int64_t m = x[0] * x[1], n = w[1], k = w[2];
    cuda_product *product = launch->plan;
    *product = (cuda_product){m, n, k, {k, 1}, {1, k}, {n, 1}, CUDA_NO_AXES, .alpha = 1};
    cuda_walk_add(&product->batches, w[0], CUDA_STRIDES(0, n * k, m * n));
    TN_TRY(cuda_product_prepare(product, launch));
    launch->scratch_bytes = workspace_offset(launch) + product->workspace_bytes;
    return TENON_OK;
}

static cuda_cell first_step(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *y = &call->outputs[TN_RECURRENT_Y];
    int gates = launch->kernel->variant;
    bool resets_first = gates == GRU && !call->attrs[TN_GRU_LINEAR_BEFORE_RESET].i;
    return (cuda_cell){.gates = gates,
                       .steps = y->dims[0],
                       .directions = y->dims[1],
                       .batch = y->dims[2],
                       .hidden = y->dims[3],
                       .from_input = cuda_scratch_at(launch, STATES * state_bytes(call)),
                       .r = call->inputs[TN_RECURRENT_R].data,
                       .bias = cuda_floats(call, TN_RECURRENT_BIAS),
                       .peepholes = cuda_floats(call, TN_RECURRENT_PEEPHOLES),
                       .h = cuda_floats(call, TN_RECURRENT_INITIAL_H),
                       .c = cuda_floats(call, TN_RECURRENT_INITIAL_C),
                       .lengths = cuda_operand_of(tn_optional_input(call, TN_RECURRENT_LENGTHS)),
                       .y = y->data,
                       .y_h = call->outputs[TN_RECURRENT_Y_H].data,
                       .y_c = gates == LSTM ? call->outputs[TN_RECURRENT_Y_C].data : NULL,
                       .reset_h =
                           resets_first ? cuda_scratch_at(launch, 2 * state_bytes(call)) : NULL,
                       .reverse = call->attrs[TN_RECURRENT_DIRECTION].i == TN_REVERSE,
                       .input_forget = gates == LSTM && call->attrs[TN_LSTM_INPUT_FORGET].i,
                       .clip = (float)call->attrs[TN_RECURRENT_CLIP].f,
                       .fault = ((cuda_stream *)launch->stream)->fault_on_device};
}

static tenon_status run_recurrent(tn_launch *launch) {
    const tn_call *call = &launch->call;
    cuda_cell cell = first_step(launch);
    TN_TRY(cuda_product_run(
        launch->plan, launch,
        (cuda_product_data){.x = call->inputs[TN_RECURRENT_X].data,
                            .y = call->inputs[TN_RECURRENT_W].data,
                            .out = cuda_scratch_at(launch, STATES * state_bytes(call)),
                            .workspace = cuda_scratch_at(launch, workspace_offset(launch))}));
    /* Even with no steps, a launch clears the last states. */
    for (; cell.step == 0 || cell.step < cell.steps; cell.step++) {
        cell.next_h = cuda_scratch_at(launch, (size_t)(cell.step % 2) * state_bytes(call));
        cell.only_reset = true;
        if (cell.reset_h)
            TN_TRY(CUDA_LAUNCH(cell, launch->stream, &cell));
        cell.only_reset = false;
        TN_TRY(CUDA_LAUNCH(cell, launch->stream, &cell));
        cell.h = cell.next_h;
        cell.c = cell.y_c;
    }
    return TENON_OK;
}

const cuda_stages cuda_recurrent_stages = {run_recurrent, sizeof(cuda_product), prepare_recurrent,
                                           cuda_release_product};
