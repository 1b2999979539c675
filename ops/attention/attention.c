#include "ops/attention/attention.h"

#include "ops/attention/onnx.h"
#include "ops/shapes.h"

/* `may_be_one` lets the last dimension be 1 too. */
static bool fits(const tn_tensor *tensor, int rank, const int64_t *dims, bool may_be_one) {
    bool agree = !tensor || tensor->rank == rank;
    for (int axis = 0; tensor && agree && axis < rank; axis++)
        agree = tn_dims_agree(tensor->dims[axis], dims[axis]) ||
                (may_be_one && axis == rank - 1 && tensor->dims[axis] == 1);
    return agree;
}

static tenon_status infer_linear_attention(const tn_call *call) {
    const tn_tensor *q = &call->inputs[TN_LINEAR_ATTENTION_Q];
    const tn_tensor *k = &call->inputs[TN_LINEAR_ATTENTION_K];
    const tn_tensor *v = &call->inputs[TN_LINEAR_ATTENTION_V];
    const tn_tensor *state = &call->inputs[TN_LINEAR_ATTENTION_STATE];
    if (q->rank != 4 || k->rank != 4 || v->rank != 4)
        return tn_invalid("queries, keys and values must be [batch, steps, heads, depth]");
    int64_t batches = k->dims[0], steps = k->dims[1], heads = k->dims[2], depth = k->dims[3];
    if (heads == 0 || (heads > 0 && q->dims[2] > 0 && q->dims[2] % heads))
        return tn_invalid("the query heads must be a multiple of the key heads");
    if (!fits(q, 4, (const int64_t[]){batches, steps, TENON_DYNAMIC, depth}, false) ||
        !fits(v, 4, (const int64_t[]){batches, steps, heads, TENON_DYNAMIC}, false))
        return tn_invalid("the queries or the values do not fit the keys");
    if (!fits(state, 4, (const int64_t[]){batches, heads, depth, v->dims[3]}, false))
        return tn_invalid("the state must be [batch, heads, key depth, value depth]");
    if (!fits(tn_optional_input(call, TN_LINEAR_ATTENTION_DECAY), 4, k->dims, true) ||
        !fits(tn_optional_input(call, TN_LINEAR_ATTENTION_RATE), 3, k->dims, true))
        return tn_invalid("the decay or the rate does not fit the keys");
    tn_copy_shape(&call->outputs[0], q);
    call->outputs[0].dims[3] = v->dims[3];
    tn_copy_shape(&call->outputs[1], state);
    return TENON_OK;
}

const tn_op tn_op_linear_attention = {.name = "linear_attention",
                                      .input_names = "q,k,v,state,decay,rate",
                                      .min_inputs = 4,
                                      .max_inputs = 6,
                                      .min_outputs = 2,
                                      .max_outputs = 2,
                                      .flags = TN_OP_INTERNAL,
                                      .dtypes = TN_FLOAT_DTYPES,
                                      .same_dtype_inputs = TN_EVERY_INPUT,
                                      .infer_shapes = infer_linear_attention};

static const tn_op *const ops[] = {&tn_op_linear_attention, NULL};

const tn_family tn_attention_family = {ops, tn_attention_onnx};
