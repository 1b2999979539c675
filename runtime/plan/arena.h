/* The memory planner: a pure function from sizes and lifetimes to offsets in one arena. */
#ifndef TENON_RUNTIME_PLAN_ARENA_H
#define TENON_RUNTIME_PLAN_ARENA_H

#include "runtime/base/memory.h"

typedef struct tn_block {
    size_t bytes;
    int first, last; /* the steps during which it is in use; blocks that share one never overlap */
    size_t offset;   /* the result */
} tn_block;

/* `blocks` are in the order of `first`. `alignment` is a power of two. */
tenon_status tn_plan_arena(tn_block *blocks, int count, size_t alignment, size_t *arena_bytes);

#endif
