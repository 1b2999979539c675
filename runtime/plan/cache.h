/* A segment's recent plans, keyed by its imports' shapes and the elements that planning reads. */
#ifndef TENON_RUNTIME_PLAN_CACHE_H
#define TENON_RUNTIME_PLAN_CACHE_H

#include "runtime/plan/plan.h"

enum { TN_CACHED_PLANS = 32 };

/* Starts zeroed. */
typedef struct tn_plan_cache {
    tn_plan *plans[TN_CACHED_PLANS]; /* the latest first */
    int count;
} tn_plan_cache;

/* Finds the plan for `tensors`, or makes it as tn_plan_create does. */
tenon_status tn_plan_cache_get(tn_plan_cache *cache, const tn_program *program,
                               const tn_segment *segment, tn_tensor *tensors, void *const *streams,
                               tn_plan **plan);
void tn_plan_cache_clear(tn_plan_cache *cache);

#endif
