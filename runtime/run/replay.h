/* Runs a plan's tasks in order. Once a plan repeats, each stretch of kernels on one GPU is
 * recorded, and from then on costs a single call. */
#ifndef TENON_RUNTIME_RUN_REPLAY_H
#define TENON_RUNTIME_RUN_REPLAY_H

#include "runtime/run/executor.h"

tenon_status tn_replay_tasks(tn_executor *executor, tn_plan *plan);

#endif
