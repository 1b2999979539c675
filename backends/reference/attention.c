#include "ops/attention/attention.h"
#include "backends/reference/reference.h"

#include <math.h>

typedef struct recurrence {
    const tn_call *call;
    int64_t heads, group, depth, value_depth;
    double *state;        /* [depth][value_depth] */
    double *probe;        /* [depth] */
    double *value, *held; /* [value_depth] */
} recurrence;

/* Loads a row of queries or keys into `probe`, and what the state holds for it into `held`. */
static void read_state(const recurrence *r, int input, int64_t row) {
    tn_load_doubles(&r->call->inputs[input], row * r->depth, 1, r->depth, r->probe);
    for (int64_t e = 0; e < r->value_depth; e++) {
        r->held[e] = 0;
        for (int64_t d = 0; d < r->depth; d++)
            r->held[e] += r->probe[d] * r->state[d * r->value_depth + e];
    }
}

/* `row` counts over [batch, step, head]. */
static void write_state(const recurrence *r, int64_t row) {
    const tn_tensor *decay = tn_optional_input(r->call, TN_LINEAR_ATTENTION_DECAY);
    const tn_tensor *rate = tn_optional_input(r->call, TN_LINEAR_ATTENTION_RATE);
    for (int64_t d = 0; decay && d < r->depth; d++) {
        int64_t index = decay->dims[3] == 1 ? row : row * r->depth + d;
        double factor = exp(tn_load_double(decay->dtype, decay->data, index));
        for (int64_t e = 0; e < r->value_depth; e++)
            r->state[d * r->value_depth + e] *= factor;
    }
    read_state(r, TN_LINEAR_ATTENTION_K, row);
    tn_load_doubles(&r->call->inputs[TN_LINEAR_ATTENTION_V], row * r->value_depth, 1,
                    r->value_depth, r->value);
    if (rate) {
        double beta =
            tn_load_double(rate->dtype, rate->data, rate->dims[2] == 1 ? row / r->heads : row);
        for (int64_t e = 0; e < r->value_depth; e++)
            r->value[e] = beta * (r->value[e] - r->held[e]);
    }
    for (int64_t d = 0; d < r->depth; d++)
        for (int64_t e = 0; e < r->value_depth; e++)
            r->state[d * r->value_depth + e] += r->probe[d] * r->value[e];
}

static tenon_status prepare_linear_attention(tn_launch *launch) {
    const int64_t *dims = launch->call.inputs[TN_LINEAR_ATTENTION_STATE].dims;
    launch->scratch_bytes = (size_t)((dims[2] + 2) * (dims[3] + 1)) * sizeof(double);
    return TENON_OK;
}

static tenon_status run_linear_attention(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *first = &call->inputs[TN_LINEAR_ATTENTION_STATE];
    const int64_t *q_dims = call->inputs[TN_LINEAR_ATTENTION_Q].dims;
    recurrence r = {.call = call,
                    .heads = first->dims[1],
                    .group = q_dims[2] / first->dims[1],
                    .depth = first->dims[2],
                    .value_depth = first->dims[3],
                    .state = launch->scratch};
    int64_t size = r.depth * r.value_depth, steps = q_dims[1];
    r.probe = r.state + size;
    r.value = r.probe + r.depth;
    r.held = r.value + r.value_depth;
    for (int64_t i = 0; i < first->dims[0] * r.heads; i++) {
        tn_load_doubles(first, i * size, 1, size, r.state);
        for (int64_t step = 0; step < steps; step++) {
            int64_t row = (i / r.heads * steps + step) * r.heads + i % r.heads;
            write_state(&r, row);
            for (int64_t query = row * r.group; query < (row + 1) * r.group; query++) {
                read_state(&r, TN_LINEAR_ATTENTION_Q, query);
                tn_store_doubles(&call->outputs[0], query * r.value_depth, 1, r.value_depth,
                                 r.held);
            }
        }
        tn_store_doubles(&call->outputs[1], i * size, 1, size, r.state);
    }
    return TENON_OK;
}

const tn_kernel tn_reference_attention[] = {
    {.op = "linear_attention", .prepare = prepare_linear_attention, .run = run_linear_attention},
    {0},
};
