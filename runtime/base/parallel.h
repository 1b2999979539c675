/* The one thread pool that all CPU backends share. It is OpenMP's, because oneDNN uses that. */
#ifndef TENON_RUNTIME_BASE_PARALLEL_H
#define TENON_RUNTIME_BASE_PARALLEL_H

#include <stdint.h>

/* Handles the items [begin, end). `worker` is below the thread count, and no two running calls
 * share one, so it can index scratch memory. */
typedef void (*tn_range_task)(void *argument, int64_t begin, int64_t end, int worker);

/* Gives each of up to `threads` workers one contiguous share of [0, count), of at least `grain`
 * items. Work that makes a single share stays on the calling thread. Workers treat subnormal
 * numbers as the caller does. */
void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task, void *argument);

/* Sets how many threads a library's own OpenMP regions use on this thread, and returns the host's
 * setting, to be put back with a second call. */
int tn_parallel_exchange_threads(int threads);

#endif
