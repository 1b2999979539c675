/* SplitMix64: a counter, scrambled. Each run takes its own stretch of the node's counter, so runs
 * on several threads need no lock. */
#include "ops/random/random.h"
#include "backends/reference/reference.h"
#include "ops/signal/signal.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

static uint64_t scramble(uint64_t counter) {
    uint64_t bits = counter * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* From [0, 1). */
static double draw(uint64_t counter) {
    return (double)(scramble(counter) >> 11) * 0x1p-53;
}

static uint64_t fresh_seed(void) {
    static _Atomic uint64_t made;
    return scramble((uint64_t)time(NULL)) ^ scramble((uintptr_t)&made) ^ atomic_fetch_add(&made, 1);
}

static tenon_status create_counter(tn_launch *launch) {
    double seed = launch->call.attrs[TN_RANDOM_SEED].f;
    uint64_t bits;
    memcpy(&bits, &seed, sizeof bits);
    _Atomic uint64_t *counter = tn_alloc(sizeof *counter);
    TN_TRY_ALLOC(counter);
    atomic_init(counter, scramble(isnan(seed) ? fresh_seed() : bits));
    launch->state = (void *)counter;
    return TENON_OK;
}

enum { UNIFORM, NORMAL };

static tenon_status run_random(tn_launch *launch) {
    const tn_attr *attrs = launch->call.attrs;
    const tn_tensor *out = launch->call.outputs;
    int64_t count = tn_element_count(out);
    uint64_t counter = atomic_fetch_add((_Atomic uint64_t *)launch->state, 2 * (uint64_t)count);
    if (isnan(attrs[TN_RANDOM_SEED].f)) /* Forked workers must not all draw the same. */
        counter += scramble((uint64_t)tn_process_id());
    for (int64_t i = 0; i < count; i++, counter += 2) {
        double u = draw(counter), value;
        if (launch->kernel->variant == UNIFORM)
            value =
                attrs[TN_UNIFORM_LOW].f + u * (attrs[TN_UNIFORM_HIGH].f - attrs[TN_UNIFORM_LOW].f);
        else
            value = attrs[TN_NORMAL_MEAN].f + attrs[TN_NORMAL_SCALE].f * sqrt(-2 * log(1 - u)) *
                                                  cos(TN_TURN * draw(counter + 1));
        tn_store_double(out->dtype, out->data, i, value);
    }
    return TENON_OK;
}

#define STAGES .create = create_counter, .run = run_random, .destroy = tn_free

const tn_kernel tn_reference_random[] = {
    {.op = "random_uniform", .variant = UNIFORM, STAGES},
    {.op = "random_normal", .variant = NORMAL, STAGES},
    {0},
};
