/* Runs if and loop, each body in an executor of its own that is made when first entered. */
#ifndef TENON_RUNTIME_RUN_CONTROL_H
#define TENON_RUNTIME_RUN_CONTROL_H

#include "runtime/run/executor.h"

tenon_status tn_run_control(tn_executor *executor, tn_task *task);
void tn_free_body_runners(tn_executor *executor);

#endif
