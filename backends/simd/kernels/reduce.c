/* Sums, means, extremes and running sums. */
#include "ops/reduce/reduce.h"

#include "backends/simd/algorithms/copy.h"
#include "backends/simd/kernels/kernels.h"
#include "ops/shapes.h"

enum { SUM, MEAN, LARGEST, SMALLEST };
enum { STRIP = SIMD_MAX_PANEL_WIDTH };

/* Reads [outer][reduced][inner]. */
typedef struct reduce_pass {
    size_t outer, reduced, inner;
    int kind;
    const float *from;
    float *to;
} reduce_pass;

/* Each run of neighbouring axes is a pass, from the last to the first, or two if it is long. */
typedef struct reduce_plan {
    reduce_pass passes[TN_MAX_RANK + 1];
    int count;
    size_t scratch[TN_MAX_RANK + 1];
} reduce_plan;

static const char *supports_reduce(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *axes = tn_optional_input(call, 1);
    return call->inputs[0].rank < 0 || (axes && !axes->data)
               ? "it needs to know the axes in advance"
               : NULL;
}

/* A pass with few results is cut into equal parts, which threads can share. That depends on the
 * shape alone, so that the rounding does too. */
static size_t count_parts(const reduce_pass *pass) {
    enum { MOST_PARTS = 128 };
    if (pass->outer * simd_divide_up(pass->inner, STRIP) >= MOST_PARTS / 2)
        return 1;
    size_t parts = simd_min(MOST_PARTS, pass->reduced * simd_min(pass->inner, STRIP) /
                                            (SIMD_THREAD_FLOATS / 2));
    while (parts > 1 && pass->reduced % parts)
        parts--;
    return simd_max(parts, 1);
}

static tenon_status prepare_reduce(tn_launch *launch) {
    tn_tensor x = launch->call.inputs[0];
    reduce_plan *plan = launch->plan;
    uint32_t bits = tn_reduced_axes(&launch->call);
    do {
        int end = x.rank;
        while (end > 0 && !(bits >> (end - 1) & 1))
            end--;
        reduce_pass pass = {.reduced = 1,
                            .inner = (size_t)tn_dims_product(&x, end, x.rank),
                            .kind = launch->kernel->variant};
        for (; end > 0 && bits >> (end - 1) & 1; bits ^= 1U << end) {
            pass.reduced *= (size_t)x.dims[--end];
            x.dims[end] = 1;
        }
        pass.outer = (size_t)tn_dims_product(&x, 0, end);
        const size_t parts = count_parts(&pass);
        if (parts > 1) {
            plan->scratch[plan->count] = simd_reserve_scratch(launch, parts * simd_count(&x));
            plan->passes[plan->count++] = (reduce_pass){pass.outer * parts, pass.reduced / parts,
                                                        pass.inner, .kind = pass.kind};
            pass.reduced = parts;
        }
        plan->scratch[plan->count] = simd_reserve_scratch(launch, bits ? simd_count(&x) : 0);
        plan->passes[plan->count++] = pass;
    } while (bits);
    return TENON_OK;
}

static void reduce_strip(const reduce_pass *pass, simd_matrix strip, float *out) {
    const float divisor = pass->kind == MEAN ? (float)pass->reduced : 1.0F;
    if (pass->kind == LARGEST || pass->kind == SMALLEST)
        simd_isa()->extremes(pass->kind == LARGEST ? SIMD_MAXIMUM : SIMD_MINIMUM, strip, out);
    else if (strip.stride == 1)
        *out = simd_isa()->sum(strip.data, strip.rows) / divisor;
    else
        simd_isa()->sum_rows(strip, NULL, divisor, out);
}

static void reduce_strips(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const reduce_pass *pass = argument;
    const size_t strips = simd_divide_up(pass->inner, STRIP);
    for (size_t item = (size_t)begin; item < (size_t)end; item++) {
        const size_t outer = item / strips, first = item % strips * STRIP;
        reduce_strip(
            pass,
            (simd_matrix){simd_advance(pass->from, outer * pass->reduced * pass->inner + first),
                          pass->reduced, simd_min(STRIP, pass->inner - first), pass->inner},
            pass->to + outer * pass->inner + first);
    }
}

/* Rows shorter than a vector are turned into columns. */
static void reduce_short_rows(void *argument, int64_t begin, int64_t end, int worker) {
    enum { ROWS = 256 };
    (void)worker;
    const reduce_pass *pass = argument;
    float columns[SIMD_MAX_LANES * ROWS];
    for (size_t row = (size_t)begin; row < (size_t)end; row += ROWS) {
        const size_t count = simd_min(ROWS, (size_t)end - row);
        simd_copy_matrix(&(simd_copy){sizeof(float), pass->reduced, count,
                                      pass->from + row * pass->reduced, 1, (int64_t)pass->reduced,
                                      columns, ROWS});
        reduce_strip(pass, (simd_matrix){columns, pass->reduced, count, ROWS}, pass->to + row);
    }
}

static tenon_status run_reduce(tn_launch *launch) {
    const reduce_plan *plan = launch->plan;
    const float *from = simd_input(&launch->call, 0);
    for (int i = 0; i < plan->count; i++) {
        reduce_pass pass = plan->passes[i];
        const bool is_short = pass.inner == 1 && pass.reduced > 0 && pass.reduced < SIMD_MAX_LANES;
        pass.from = from;
        from = pass.to = i + 1 < plan->count ? simd_scratch(launch, plan->scratch[i])
                                             : launch->call.outputs[0].data;
        simd_parallel_for(launch->threads, pass.outer * simd_divide_up(pass.inner, STRIP),
                          pass.reduced * simd_min(pass.inner, STRIP),
                          is_short ? reduce_short_rows : reduce_strips, &pass);
    }
    return TENON_OK;
}

/* Negative while it is not known. */
static int running_axis(const tn_call *call) {
    const tn_tensor *axis = &call->inputs[1];
    return axis->data && call->inputs->rank > 0
               ? tn_axis(tn_load_int(axis->dtype, axis->data, 0), call->inputs->rank)
               : -1;
}

static const char *supports_cum_sum(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const int axis = running_axis(call);
    return axis < 0 || axis == call->inputs->rank - 1 || call->attrs[TN_CUMULATIVE_EXCLUSIVE].i ||
                   call->attrs[TN_CUMULATIVE_REVERSE].i
               ? "it only runs forward, along an axis before the last"
               : NULL;
}

/* The totals are float64, so that a long axis does not drift. */
static void accumulate_strips(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const reduce_pass *pass = argument;
    const size_t strips = simd_divide_up(pass->inner, STRIP);
    for (size_t item = (size_t)begin; item < (size_t)end; item++) {
        const size_t column = item % strips * STRIP, width = simd_min(STRIP, pass->inner - column);
        double totals[STRIP] = {0};
        size_t at = item / strips * pass->reduced * pass->inner + column;
        for (size_t row = 0; row < pass->reduced; row++, at += pass->inner)
            for (size_t i = 0; i < width; i++)
                pass->to[at + i] = (float)(totals[i] += pass->from[at + i]);
    }
}

static tenon_status run_cum_sum(tn_launch *launch) {
    const tn_tensor *x = launch->call.inputs;
    const int axis = running_axis(&launch->call);
    reduce_pass pass = {(size_t)tn_dims_product(x, 0, axis), (size_t)x->dims[axis],
                        (size_t)tn_dims_product(x, axis + 1, x->rank), .from = x->data,
                        .to = launch->call.outputs->data};
    simd_parallel_for(launch->threads, pass.outer * simd_divide_up(pass.inner, STRIP),
                      pass.reduced * simd_min(pass.inner, STRIP), accumulate_strips, &pass);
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
    {.op = "cum_sum", .dtypes = TN_FLOAT32_ONLY, .supports = supports_cum_sum, .run = run_cum_sum},
    {0},
};
