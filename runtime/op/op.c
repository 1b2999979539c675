#include "runtime/op/op.h"

static tenon_status infer_copy(const tn_call *call) {
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    return TENON_OK;
}

const tn_op tn_op_copy = {.name = "copy",
                          .input_names = "x",
                          .min_inputs = 1,
                          .max_inputs = 1,
                          .flags = TN_OP_INTERNAL,
                          .infer_shapes = infer_copy};

static tenon_status check_count(const char *what, int count, int least, int most) {
    if (count >= least && count <= most)
        return TENON_OK;
    if (least == most || most == TN_VARIADIC)
        return tn_invalid("it takes %s%d %s%s, not %d", least == most ? "" : "at least ", least,
                          what, least == 1 ? "" : "s", count);
    return tn_invalid("it takes %d to %d %ss, not %d", least, most, what, count);
}

static tenon_status check_inputs(const tn_call *call) {
    const tn_op *op = call->op;
    for (int i = 0; i < call->input_count; i++) {
        tenon_dtype dtype = call->inputs[i].dtype, first = call->inputs[0].dtype;
        if (!dtype && (i < op->min_inputs || op->max_inputs == TN_VARIADIC))
            return tn_invalid("input %d is required", i);
        if (i == 0 && dtype && op->dtypes && !tn_dtype_in(dtype, op->dtypes))
            return tn_invalid("it does not take %s", tn_dtype_name(dtype));
        if (dtype && (op->same_dtype_inputs & TN_INPUT(i)) && dtype != first)
            return tn_invalid("input %d is %s, but input 0 is %s", i, tn_dtype_name(dtype),
                              tn_dtype_name(first));
    }
    return TENON_OK;
}

tenon_status tn_op_infer(const tn_call *call) {
    const tn_op *op = call->op;
    TN_TRY(check_count("input", call->input_count, op->min_inputs, op->max_inputs));
    TN_TRY(check_count("output", call->output_count, op->max_outputs ? op->min_outputs : 1,
                       op->max_outputs ? op->max_outputs : 1));
    TN_TRY(check_inputs(call));
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] =
            (tn_tensor){.dtype = call->input_count ? call->inputs[0].dtype : TENON_NO_DTYPE};
    if (op->infer_dtypes)
        TN_TRY(op->infer_dtypes(call));
    return tn_op_infer_shapes(call);
}

tenon_status tn_op_infer_shapes(const tn_call *call) {
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i].rank = TENON_DYNAMIC;
    for (int i = 0; i < call->input_count; i++)
        if (call->inputs[i].rank < 0 && !(call->op->flags & TN_OP_KNOWS_RANKS))
            return TENON_OK;
    TN_TRY(call->op->infer_shapes(call));
    for (int i = 0; i < call->output_count; i++)
        TN_TRY(tn_tensor_check_size(&call->outputs[i]));
    return TENON_OK;
}
