/* The one thread pool that all CPU backends share. It is OpenMP's, because oneDNN uses that; on
 * Windows it is the system's. */
#ifndef TENON_RUNTIME_BASE_PARALLEL_H
#define TENON_RUNTIME_BASE_PARALLEL_H

#include <stdbool.h>
#include <stdint.h>

/* Handles the items [begin, end). `worker` is below the thread count, and no two running calls
 * share one, so it can index scratch memory. */
typedef void (*tn_range_task)(void *argument, int64_t begin, int64_t end, int worker);

/* Gives each of up to `threads` workers one contiguous share of [0, count), of at least `grain`
 * items. Work that makes a single share stays on the calling thread. Workers treat subnormal
 * numbers as the caller does. */
void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task, void *argument);

typedef struct tn_team {
    int threads;
    bool may_shrink; /* OpenMP's dynamic adjustment */
} tn_team;

/* Sets the threads that a library's own OpenMP regions get on this thread, and returns the host's
 * setting, to be put back with a second call. */
tn_team tn_parallel_exchange_team(tn_team team);

/* The most that such a region would get: 1 inside one of the host's. A library that has divided its
 * work for more leaves some of it undone. */
int tn_parallel_most_threads(void);

#endif
