/* Sums, means and extremes over neighbouring axes. */
#include "ops/reduce/reduce.h"

#include "backends/simd/kernels/kernels.h"

enum { SUM, MEAN, LARGEST, SMALLEST };
enum { STRIP = SIMD_MAX_PANEL_WIDTH };

/* The input as [outer][reduced][inner]. */
typedef struct reduce_plan {
    size_t outer, reduced, inner;
} reduce_plan;

static const char *supports_reduce(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *axes = tn_optional_input(call, 1);
    if (call->inputs[0].rank < 0 || (axes && !axes->data))
        return "it needs to know the axes in advance";
    const uint32_t bits = tn_reduced_axes(call);
    /* Adding the lowest bit carries through one run of ones, and clears it. */
    const uint32_t others = bits & (bits + (bits & (0U - bits)));
    return others ? "it reduces neighbouring axes only" : NULL;
}

static tenon_status prepare_reduce(tn_launch *launch) {
    const tn_tensor *x = &launch->call.inputs[0];
    const uint32_t bits = tn_reduced_axes(&launch->call);
    reduce_plan plan = {1, 1, 1};
    for (int axis = 0; axis < x->rank; axis++) {
        size_t *part = bits >> axis & 1 ? &plan.reduced : bits >> axis ? &plan.outer : &plan.inner;
        *part *= (size_t)x->dims[axis];
    }
    *(reduce_plan *)launch->plan = plan;
    return TENON_OK;
}

static void reduce_strips(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const simd_routines *isa = simd_isa();
    const tn_launch *launch = argument;
    const reduce_plan *plan = launch->plan;
    const size_t strips = simd_divide_up(plan->inner, STRIP);
    const int kind = launch->kernel->variant;
    const float divisor = kind == MEAN ? (float)plan->reduced : 1.0F;
    for (size_t item = (size_t)begin; item < (size_t)end; item++) {
        const size_t outer = item / strips;
        const size_t first = item % strips * STRIP;
        const float *x =
            simd_advance(simd_input(&launch->call, 0), outer * plan->reduced * plan->inner + first);
        float *out = (float *)launch->call.outputs[0].data + outer * plan->inner + first;
        const simd_matrix strip = {x, plan->reduced, simd_min(STRIP, plan->inner - first),
                                   plan->inner};
        if (kind == LARGEST || kind == SMALLEST)
            isa->extremes(kind == LARGEST ? SIMD_MAXIMUM : SIMD_MINIMUM, strip, out);
        else if (plan->inner == 1)
            *out = isa->sum(x, plan->reduced) / divisor;
        else
            isa->sum_rows(strip, NULL, divisor, out);
    }
}

static tenon_status run_reduce(tn_launch *launch) {
    const reduce_plan *plan = launch->plan;
    simd_parallel_for(launch->threads, plan->outer * simd_divide_up(plan->inner, STRIP),
                      plan->reduced * simd_min(plan->inner, STRIP), reduce_strips, launch);
    return TENON_OK;
}

#define REDUCE(name, kind)                                                                         \
    {.op = (name),                                                                                 \
     .dtypes = TN_FLOAT32_ONLY,                                                                    \
     .variant = (kind),                                                                            \
     .plan_bytes = sizeof(reduce_plan),                                                            \
     .supports = supports_reduce,                                                                  \
     .prepare = prepare_reduce,                                                                    \
     .run = run_reduce}

const tn_kernel simd_reduce_kernels[] = {
    REDUCE("reduce_sum", SUM),
    REDUCE("reduce_mean", MEAN),
    REDUCE("reduce_max", LARGEST),
    REDUCE("reduce_min", SMALLEST),
    {0},
};
