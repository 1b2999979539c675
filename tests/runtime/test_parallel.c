#include "runtime/base/parallel.h"
#include "tests/runtime/checks.h"

#include <unistd.h>

enum { ITEMS = 101, THREADS = 3 };

typedef struct tally {
    atomic_int visits[ITEMS], calls;
    int delay; /* of every worker but the caller, in microseconds */
} tally;

static void visit(void *argument, int64_t begin, int64_t end, int worker) {
    tally *seen = argument;
    seen->calls++;
    for (int64_t i = begin; i < end; i++)
        seen->visits[i]++;
    if (worker > 0)
        usleep((useconds_t)seen->delay);
}

/* Gives the number of shares. */
static int visit_all(int64_t grain, int delay) {
    tally seen = {.delay = delay};
    tn_parallel_for(THREADS, ITEMS, grain, visit, &seen);
    for (int i = 0; i < ITEMS; i++)
        assert_int_equal(seen.visits[i], 1);
    return seen.calls;
}

static void work_is_shared_until_the_pool_stalls_and_again_later(void **state) {
    (void)state;
    enum { STALL = 50000, LONGER_THAN_ANY_PAUSE = 600000, MOST_TRIES = 20 };
    assert_int_equal(visit_all(ITEMS, 0), 1);
    assert_int_equal(visit_all(40, 0), 2);
    int tries = 0;
    while (tries < MOST_TRIES && visit_all(1, STALL) == THREADS)
        tries++;
    assert_in_range(tries, 1, MOST_TRIES - 1);
    usleep(LONGER_THAN_ANY_PAUSE);
    assert_int_equal(visit_all(1, 0), THREADS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_is_shared_until_the_pool_stalls_and_again_later)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
