#include "runtime/base/parallel.h"

#include "runtime/base/float_mode.h"
#include "runtime/base/platform.h"

#ifdef _OPENMP
#include <omp.h>
#include <stdatomic.h>

/* A child would wait for ever on pool threads that the fork left behind, so end them first. They
 * start again on the next parallel region, in parent and child alike. */
static void end_pool(void) {
    (void)omp_pause_resource_all(omp_pause_soft);
}

static void guard_against_forks(void) {
    static atomic_bool guarded;
    if (!atomic_load_explicit(&guarded, memory_order_relaxed) && !atomic_exchange(&guarded, true))
        tn_before_fork(end_pool);
}

void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task,
                     void *argument) {
    int64_t most_shares = grain > 1 ? count / grain : count;
    if (threads <= 1 || most_shares <= 1) {
        if (count > 0)
            task(argument, 0, count, 0);
        return;
    }
    guard_against_forks();
    unsigned mode = tn_float_mode();
    /* Always the whole team: GNU OpenMP ends the spare threads when a region asks for fewer. */
#pragma omp parallel num_threads(threads)
    {
        int64_t shares = omp_get_num_threads() < most_shares ? omp_get_num_threads() : most_shares;
        int worker = omp_get_thread_num();
        int64_t size = count / shares, extra = count % shares;
        int64_t begin = worker * size + (worker < extra ? worker : extra);
        unsigned own_mode = tn_exchange_float_mode(mode);
        if (worker < shares)
            task(argument, begin, begin + size + (worker < extra), worker);
        (void)tn_exchange_float_mode(own_mode);
    }
}

int tn_parallel_exchange_threads(int threads) {
    int previous = omp_get_max_threads();
    guard_against_forks();
    omp_set_num_threads(threads);
    return previous;
}

#else

void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task,
                     void *argument) {
    (void)threads;
    (void)grain;
    if (count > 0)
        task(argument, 0, count, 0);
}

int tn_parallel_exchange_threads(int threads) {
    return threads;
}

#endif
