#include "runtime/run/lanes.h"

#include <stdio.h>

enum { MILLISECONDS_BETWEEN_POLLS = 10 };

typedef struct lane {
    tn_lanes *team;
    tn_thread *thread;
    int finished; /* it has done its steps before this one, as far as others care */
    bool busy;
} lane;

/* The monitor guards all that changes. */
struct tn_lanes {
    tn_monitor *monitor;
    long process;
    tn_executor *executor;
    tn_plan *plan;
    bool closing;
    _Atomic tenon_status status;
    char message[TN_MESSAGE_BYTES]; /* of the first failure */
    int count;
    lane lanes[];
};

static bool inputs_are_ready(const tn_lanes *team, const tn_task *task) {
    const tn_program *program = team->executor->program;
    int begin = (int)(team->plan->tasks[0].step - program->steps);
    for (int i = 0; i < task->step->node->input_count; i++) {
        if (!tn_step_reads(task->step, i))
            continue;
        int s = program->slots[program->slots[task->step->node->inputs[i]].root].step;
        if (s < begin || !program->steps[s].signals)
            continue;
        if (team->lanes[tn_step_lane(program, &program->steps[s])].finished <= s)
            return false;
    }
    return true;
}

static void note_failure(tn_lanes *team, tenon_status status) {
    if (status != TENON_OK && team->status == TENON_OK) {
        team->status = status;
        (void)snprintf(team->message, sizeof team->message, "%s", tn_error_message());
    }
}

/* Only the caller's lane may ask whether to cancel, so it goes on asking while it waits. */
static void wait_for_others(tn_lanes *team, int own) {
    if (own != 0 || !team->executor->cancel || team->status != TENON_OK) {
        tn_monitor_wait(team->monitor);
        return;
    }
    tn_monitor_wait_for(team->monitor, MILLISECONDS_BETWEEN_POLLS);
    tn_monitor_leave(team->monitor);
    tenon_status status = tn_executor_check_cancel(team->executor);
    tn_monitor_enter(team->monitor);
    note_failure(team, status);
    if (status != TENON_OK)
        tn_monitor_wake_all(team->monitor);
}

int tn_lanes_have_failed(void *lanes) {
    return ((const tn_lanes *)lanes)->status != TENON_OK;
}

static void wait_for_inputs(tn_lanes *team, const tn_task *task) {
    tn_monitor_enter(team->monitor);
    while (team->status == TENON_OK && !inputs_are_ready(team, task))
        wait_for_others(team, task->lane);
    tn_monitor_leave(team->monitor);
}

static void announce(lane *own, const tn_task *task, tenon_status status) {
    tn_lanes *team = own->team;
    tn_monitor_enter(team->monitor);
    own->finished = (int)(task->step - team->executor->program->steps) + 1;
    note_failure(team, status);
    tn_monitor_wake_all(team->monitor);
    tn_monitor_leave(team->monitor);
}

static void run_own_tasks(lane *own) {
    tn_lanes *team = own->team;
    for (int t = 0; t < team->plan->task_count; t++) {
        tn_task *task = &team->plan->tasks[t];
        if (task->lane != own - team->lanes)
            continue;
        if (task->step->waits)
            wait_for_inputs(team, task);
        if (team->status != TENON_OK)
            return;
        tenon_status status = tn_executor_run_task(team->executor, task);
        if (status != TENON_OK || task->step->signals)
            announce(own, task, status);
    }
}

static void serve(void *argument) {
    lane *own = argument;
    tn_lanes *team = own->team;
    tn_monitor_enter(team->monitor);
    while (!team->closing) {
        if (!own->busy) {
            tn_monitor_wait(team->monitor);
            continue;
        }
        tn_monitor_leave(team->monitor);
        run_own_tasks(own);
        tn_monitor_enter(team->monitor);
        own->busy = false;
        tn_monitor_wake_all(team->monitor);
    }
    tn_monitor_leave(team->monitor);
}

void tn_lanes_free(tn_lanes *lanes) {
    if (!lanes)
        return;
    if (lanes->process != tn_process_id()) {
        /* A forked child has neither the threads nor a monitor fit for use: only their memory. */
        for (int i = 1; i < lanes->count; i++)
            tn_free(lanes->lanes[i].thread);
        tn_free(lanes->monitor);
    } else if (lanes->monitor) {
        tn_monitor_enter(lanes->monitor);
        lanes->closing = true;
        tn_monitor_wake_all(lanes->monitor);
        tn_monitor_leave(lanes->monitor);
        for (int i = 1; i < lanes->count && lanes->lanes[i].thread; i++)
            tn_thread_join(lanes->lanes[i].thread);
        tn_monitor_free(lanes->monitor);
    }
    tn_free(lanes);
}

static tenon_status start_lanes(tn_executor *executor, tn_lanes **lanes) {
    int count = executor->program->lane_count;
    tn_lanes *team = tn_alloc_zeroed(1, sizeof *team + (size_t)count * sizeof(lane));
    TN_TRY_ALLOC(team);
    team->process = tn_process_id();
    team->executor = executor;
    team->count = count;
    tenon_status status = tn_monitor_create(&team->monitor);
    for (int i = 0; status == TENON_OK && i < count; i++) {
        team->lanes[i].team = team;
        if (i > 0)
            status = tn_thread_start(serve, &team->lanes[i], &team->lanes[i].thread);
    }
    if (status == TENON_OK)
        *lanes = team;
    else
        tn_lanes_free(team);
    return status;
}

tenon_status tn_lanes_run(tn_lanes **lanes, tn_executor *executor, tn_plan *plan) {
    if (*lanes && (*lanes)->process != tn_process_id()) {
        tn_lanes_free(*lanes);
        *lanes = NULL;
    }
    if (!*lanes)
        TN_TRY(start_lanes(executor, lanes));
    tn_lanes *team = *lanes;
    tn_monitor_enter(team->monitor);
    team->plan = plan;
    team->status = TENON_OK;
    for (int i = 0; i < team->count; i++) {
        team->lanes[i].finished = 0;
        team->lanes[i].busy = i > 0;
    }
    tn_monitor_wake_all(team->monitor);
    tn_monitor_leave(team->monitor);

    run_own_tasks(&team->lanes[0]);

    tn_monitor_enter(team->monitor);
    for (int i = 1; i < team->count; i++)
        while (team->lanes[i].busy)
            wait_for_others(team, 0);
    tn_monitor_leave(team->monitor);
    return team->status == TENON_OK ? TENON_OK : tn_fail(team->status, "%s", team->message);
}
