#include "runtime/base/parallel.h"

#include "runtime/base/float_mode.h"
#include "runtime/base/platform.h"

#include <limits.h>
#include <stdatomic.h>

typedef struct region {
    tn_range_task task;
    void *argument;
    int64_t count, most_shares, own_work;
    unsigned mode;
} region;

static void run_share(void *argument, int worker, int workers) {
    region *r = argument;
    int64_t shares = workers < r->most_shares ? workers : r->most_shares;
    int64_t size = r->count / shares, extra = r->count % shares;
    int64_t begin = worker * size + (worker < extra ? worker : extra);
    int64_t began = worker == 0 ? tn_nanoseconds() : 0;
    const tn_float_state own = tn_enter_standard_floats();
    (void)tn_exchange_float_mode(r->mode);
    if (worker < shares)
        r->task(r->argument, begin, begin + size + (worker < extra), worker);
    tn_restore_floats(own);
    if (worker == 0)
        r->own_work = tn_nanoseconds() - began;
}

#ifdef _WIN32
/* No library shares OpenMP's threads here, and MinGW's OpenMP can deadlock while threads that have
 * used it end. So the work goes to the system's pool. */

static void run_team(int threads, region *r) {
    tn_run_in_system_pool(threads < r->most_shares ? threads : (int)r->most_shares, run_share, r);
}

tn_team tn_parallel_exchange_team(tn_team team) {
    static _Thread_local tn_team current = {.threads = 1};
    const tn_team previous = current;
    current = team;
    return previous;
}

int tn_parallel_most_threads(void) {
    return INT_MAX;
}
#else
#include <omp.h>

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

static void run_team(int threads, region *r) {
    guard_against_forks();
    /* Always the whole team: GNU OpenMP ends the spare threads when a region asks for fewer. */
#pragma omp parallel num_threads(threads)
    run_share(r, omp_get_thread_num(), omp_get_num_threads());
}

tn_team tn_parallel_exchange_team(tn_team team) {
    const tn_team previous = {omp_get_max_threads(), omp_get_dynamic()};
    guard_against_forks();
    omp_set_num_threads(team.threads);
    omp_set_dynamic(team.may_shrink);
    return previous;
}

int tn_parallel_most_threads(void) {
    return omp_in_parallel() || omp_get_max_active_levels() == 0 ? 1 : omp_get_thread_limit();
}
#endif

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
    int64_t most_shares = grain > 1 ? count / grain : count, start = 0;
    if (threads <= 1 || most_shares <= 1 || (start = tn_nanoseconds()) < alone_until) {
        if (count > 0)
            task(argument, 0, count, 0);
        return;
    }
    region shared = {task, argument, count, most_shares, .mode = tn_float_mode()};
    /* A thread that the region starts keeps this one's settings, also in others' regions. */
    const tn_float_state callers = tn_enter_standard_floats();
    run_team(threads, &shared);
    tn_restore_floats(callers);
    note_region(start, shared.own_work, tn_nanoseconds());
}
