#include "runtime/base/parallel.h"

#include "runtime/base/float_mode.h"
#include "runtime/base/platform.h"

#ifdef _OPENMP
#include <limits.h>
#include <omp.h>
#include <stdatomic.h>

/* A child would wait for ever on pool threads that the fork left behind, so end them first. They
 * start again on the next parallel region, in parent and child alike. */
static void end_pool(void) {
#ifndef _WIN32 /* MSVC's OpenMP lacks the call. */
    (void)omp_pause_resource_all(omp_pause_soft);
#endif
}

static void guard_against_forks(void) {
    static atomic_bool guarded;
    if (!atomic_load_explicit(&guarded, memory_order_relaxed) && !atomic_exchange(&guarded, true))
        tn_before_fork(end_pool);
}

/* When other programs hold the cores, a region waits for a thread that is not running, and OpenMP
 * spins while it does: a layer of microseconds then takes a time slice. After two such stalls in
 * close succession this thread works alone for a while, which bounds the share of time lost. */
enum { SHORTEST_STALL = 1000000, MOST_ALONE = 500000000, ALONE_PER_STALL = 16, CALM_REGIONS = 16 };
static _Thread_local int64_t alone_until;
static _Thread_local int regions_until_calm;

static void note_region(int64_t start, int64_t own_work, int64_t end) {
    int64_t stall = end - start - own_work;
    if (stall < SHORTEST_STALL || stall < 2 * own_work) {
        regions_until_calm -= regions_until_calm > 0;
        return;
    }
    if (regions_until_calm > 0)
        alone_until =
            end + (stall < MOST_ALONE / ALONE_PER_STALL ? ALONE_PER_STALL * stall : MOST_ALONE);
    regions_until_calm = CALM_REGIONS;
}

void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task,
                     void *argument) {
    int64_t most_shares = grain > 1 ? count / grain : count, start = 0, own_work = 0;
    if (threads <= 1 || most_shares <= 1 || (start = tn_nanoseconds()) < alone_until) {
        if (count > 0)
            task(argument, 0, count, 0);
        return;
    }
    guard_against_forks();
    unsigned mode = tn_float_mode();
    /* A thread that the region starts keeps this one's settings, also in others' regions. */
    const tn_float_state callers = tn_enter_standard_floats();
    /* Always the whole team: GNU OpenMP ends the spare threads when a region asks for fewer. */
#pragma omp parallel num_threads(threads)
    {
        int64_t shares = omp_get_num_threads() < most_shares ? omp_get_num_threads() : most_shares;
        int worker = omp_get_thread_num();
        int64_t size = count / shares, extra = count % shares;
        int64_t begin = worker * size + (worker < extra ? worker : extra);
        int64_t began = worker == 0 ? tn_nanoseconds() : 0;
        const tn_float_state own = tn_enter_standard_floats();
        (void)tn_exchange_float_mode(mode);
        if (worker < shares)
            task(argument, begin, begin + size + (worker < extra), worker);
        tn_restore_floats(own);
        if (worker == 0)
            own_work = tn_nanoseconds() - began;
    }
    tn_restore_floats(callers);
    note_region(start, own_work, tn_nanoseconds());
}

tn_team tn_parallel_exchange_team(tn_team team) {
    const tn_team previous = {omp_get_max_threads(), omp_get_dynamic()};
    guard_against_forks();
    omp_set_num_threads(team.threads);
    omp_set_dynamic(team.may_shrink);
    return previous;
}

int tn_parallel_most_threads(void) {
#if _OPENMP >= 200805
    return omp_in_parallel() || omp_get_max_active_levels() == 0 ? 1 : omp_get_thread_limit();
#else
    return omp_in_parallel() ? 1 : INT_MAX;
#endif
}

#else

void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task,
                     void *argument) {
    (void)threads;
    (void)grain;
    if (count > 0)
        task(argument, 0, count, 0);
}

tn_team tn_parallel_exchange_team(tn_team team) {
    return team;
}

int tn_parallel_most_threads(void) {
    return 1;
}

#endif
