/* Building and running a primitive. oneDNN sizes its work by the thread count that it sees when it
 * describes, builds and runs, so all three get the same one. */
#include "backends/onednn/primitive.h"

/* In the order of dnn_operands. */
static const int argument_names[DNN_OPERAND_COUNT] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS,
                                                      DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};

tenon_status dnn_step_build(dnn_step *step, const dnn_problem *problem) {
    step->threads = problem->threads;
    TN_TRY(dnn_describe(problem, &step->description));
    const tn_team host_team = tn_parallel_exchange_team((tn_team){.threads = step->threads});
    dnnl_status_t status = dnnl_primitive_create(&step->primitive, step->description);
    tn_parallel_exchange_team(host_team);
    if (!status)
        status = dnnl_stream_create(&step->stream, dnn_engine, dnnl_stream_default_flags);
    for (int i = 0; !status && i < DNN_OPERAND_COUNT; i++) {
        dnn_layout layout = dnn_argument_layout(step->description, argument_names[i]);
        size_t bytes = layout ? dnnl_memory_desc_get_size(layout) : 0;
        if (bytes)
            status = dnnl_memory_create(&step->memories[i], layout, dnn_engine, DNNL_MEMORY_NONE);
        if (argument_names[i] == DNNL_ARG_SCRATCHPAD)
            step->scratch_bytes = tn_align_up(bytes);
    }
    return dnn_check(status, "build its kernel");
}

tenon_status dnn_step_run(const dnn_step *step, dnn_operands operands) {
    const void *addresses[] = {operands.source, operands.weights, operands.bias, operands.result,
                               operands.scratch};
    dnnl_exec_arg_t arguments[DNN_OPERAND_COUNT];
    dnnl_status_t status = dnnl_success;
    int count = 0;
    const tn_team host_team = tn_parallel_exchange_team((tn_team){.threads = step->threads});
    for (int i = 0; !status && i < DNN_OPERAND_COUNT; i++) {
        if (step->memories[i]) {
            status = dnnl_memory_set_data_handle(step->memories[i], (void *)addresses[i]);
            arguments[count++] = (dnnl_exec_arg_t){argument_names[i], step->memories[i]};
        }
    }
    /* On OpenMP this returns when the work is done. */
    if (!status)
        status = dnnl_primitive_execute(step->primitive, step->stream, count, arguments);
    tn_parallel_exchange_team(host_team);
    return dnn_check(status, "run its kernel");
}

void dnn_step_release(dnn_step *step) {
    for (int i = 0; i < DNN_OPERAND_COUNT; i++)
        if (step->memories[i])
            (void)dnnl_memory_destroy(step->memories[i]);
    if (step->stream)
        (void)dnnl_stream_destroy(step->stream);
    if (step->primitive)
        (void)dnnl_primitive_destroy(step->primitive);
    if (step->description)
        (void)dnnl_primitive_desc_destroy(step->description);
    *step = (dnn_step){0};
}
