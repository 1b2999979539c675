#include "runtime/run/replay.h"

/* A first run lets the libraries set themselves up, and spares shapes that never come again. */
enum { RECORDING_RUN = 2 };

/* A recording holds addresses, and only those of arenas and constants stay. What a kernel reads
 * on the host is part of the plan's key. */
static bool is_recordable(const tn_program *program, const tn_task *task) {
    const tn_node *node = task->step->node;
    const tn_device_ops *ops = program->devices[task->step->device].ops;
    if (!task->launch.kernel || !ops || !ops->record ||
        (node->op->flags & (TN_OP_IMPURE | TN_OP_DATA_DEPENDENT)))
        return false;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        bool is_input = i < node->input_count;
        if (is_input && (!tn_step_reads(task->step, i) || (node->op->shape_inputs & TN_INPUT(i))))
            continue;
        int value = is_input ? node->inputs[i] : node->outputs[i - node->input_count];
        tn_storage storage = program->slots[program->slots[value].root].storage;
        if (storage != TN_IN_ARENA && storage != TN_IN_CONSTANT)
            return false;
    }
    return true;
}

/* Not through the executor: the caller's cancel callback must not run inside a recording. */
static tenon_status run_stretch(void *first) {
    tn_task *tasks = first;
    for (int t = 0; t < tasks->recording.task_count; t++)
        if (tasks[t].prepared)
            TN_TRY(tasks[t].launch.kernel->run(&tasks[t].launch));
    return TENON_OK;
}

/* A stretch that cannot be recorded goes on running task by task, which also shows any real error.
 */
static void record_stretches(const tn_program *program, tn_plan *plan) {
    for (int begin = 0, end = 0; begin<plan->task_count; begin = end> begin ? end : ++end) {
        tn_task *first = &plan->tasks[begin];
        bool has_work = false;
        while (end < plan->task_count && plan->tasks[end].step->device == first->step->device &&
               is_recordable(program, &plan->tasks[end]))
            has_work |= plan->tasks[end++].prepared;
        if (!has_work)
            continue;
        const tn_device_ops *ops = program->devices[first->step->device].ops;
        first->recording = (tn_recording){.ops = ops, .task_count = end - begin};
        (void)ops->record(first->launch.stream, run_stretch, first, &first->recording.work);
    }
}

static tenon_status replay(const tn_executor *executor, const tn_task *first) {
    if (executor->cancel && executor->cancel(executor->cancel_user))
        return tn_fail(TENON_CANCELLED, "the run was cancelled");
    return first->recording.ops->replay(first->launch.stream, first->recording.work);
}

tenon_status tn_replay_tasks(tn_executor *executor, tn_plan *plan) {
    plan->runs += plan->runs <= RECORDING_RUN;
    if (plan->runs == RECORDING_RUN)
        record_stretches(executor->program, plan);
    for (int t = 0; t < plan->task_count;) {
        tn_task *task = &plan->tasks[t];
        TN_TRY(task->recording.work ? replay(executor, task)
                                    : tn_executor_run_task(executor, task));
        t += task->recording.work ? task->recording.task_count : 1;
    }
    return TENON_OK;
}
