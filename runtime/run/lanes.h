/* A thread and a queue for each CPU device after the first, so that devices work side by side. */
#ifndef TENON_RUNTIME_RUN_LANES_H
#define TENON_RUNTIME_RUN_LANES_H

#include "runtime/run/executor.h"

typedef struct tn_lanes tn_lanes;

/* Runs each task of the plan on its lane and waits for them all. `*lanes` starts NULL. */
tenon_status tn_lanes_run(tn_lanes **lanes, tn_executor *executor, tn_plan *plan);
void tn_lanes_free(tn_lanes *lanes);

/* The cancel callback of the bodies that other lanes than the caller's run. */
int tn_lanes_have_failed(void *lanes);

#endif
