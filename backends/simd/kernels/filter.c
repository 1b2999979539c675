/* Pooling, and linear or cubic resizing. Both are one pass for each axis, in which an output index
 * is a weighted sum, or the largest, of evenly spaced input indices. */
#include "backends/simd/algorithms/copy.h"
#include "backends/simd/kernels/kernels.h"
#include "ops/image/image.h"
#include "ops/window/window.h"

#include <math.h>
#include <string.h>

typedef struct filter_taps {
    size_t first, count;
    const float *weights; /* NULL for ones */
    float divisor;
} filter_taps;

/* A pass reads [outer][input][inner] and writes [outer][output][inner]. */
typedef struct filter_pass {
    int axis;
    size_t outer, input, output, inner, step;
    const filter_taps *taps;
    bool takes_largest;
    size_t stride, whole_begin, whole_end; /* of a pool: these outputs have all their taps */
    float filler;                          /* for an output index with no taps */
    const float *from;
    float *to;
} filter_pass;

typedef struct filter_plan {
    filter_pass passes[TN_MAX_RANK];
    int pass_count;
    size_t images[2], taps, weights, sources, exact_weights; /* places in the scratch */
    union {
        tn_window window;
        tn_resize_axis resized[TN_MAX_RANK];
    };
} filter_plan;

static float filter_one(const filter_pass *pass, const float *from, const filter_taps *taps) {
    double sum = 0;
    float largest = -INFINITY;
    for (size_t i = 0; pass->takes_largest && i < taps->count; i++)
        largest = isnan(largest) || largest > from[i * pass->step] ? largest : from[i * pass->step];
    for (size_t i = 0; !pass->takes_largest && i < taps->count; i++)
        sum += taps->weights ? taps->weights[i] * from[i * pass->step] : from[i * pass->step];
    return pass->takes_largest ? largest : (float)sum / taps->divisor;
}

static void filter_rows(const filter_pass *pass, const float *from, const filter_taps *taps,
                        size_t columns, float *to) {
    const simd_matrix rows = {from, taps->count, columns, pass->step * pass->inner};
    if (pass->takes_largest)
        simd_isa()->extremes(SIMD_MAXIMUM, rows, to);
    else
        simd_isa()->sum_rows(rows, taps->weights, taps->divisor, to);
}

/* Along the last axis, vectors compute the window at every input, across lines too. */
enum { SPAN = 2048 };
typedef struct slid_windows {
    size_t first, end; /* the inputs at which they start */
    float values[SPAN];
} slid_windows;

/* Keeps those that are outputs, from the input `at` on. Gives how many: from 1 to `most`. */
static size_t slide_along(const filter_pass *pass, size_t at, const filter_taps *taps, size_t most,
                          slid_windows *slid, float *to) {
    if (at >= slid->end) {
        slid->first = at;
        slid->end = simd_min(at + SPAN, pass->outer * pass->input - (taps->count - 1) * pass->step);
        filter_rows(pass, pass->from + at, taps, slid->end - at, slid->values);
    }
    const size_t stride = pass->stride;
    const size_t count =
        at + (most - 1) * stride < slid->end ? most : simd_divide_up(slid->end - at, stride);
    const float *restrict values = slid->values + (at - slid->first);
    for (size_t i = 0; stride == 2 && i < count; i++)
        to[i] = values[2 * i];
    for (size_t i = 0; stride != 2 && i < count; i++)
        to[i] = values[stride * i];
    return count;
}

static void filter_share(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const filter_pass *pass = argument;
    const size_t inner = pass->inner;
    slid_windows slid;
    slid.end = 0;
    size_t outer = (size_t)begin / pass->output, index = (size_t)begin % pass->output;
    for (size_t item = (size_t)begin, made = 1; item < (size_t)end; item += made) {
        const filter_taps *taps = &pass->taps[index];
        const float *from =
            taps->count ? pass->from + (outer * pass->input + taps->first) * inner : NULL;
        float *to = pass->to + item * inner;
        made = 1;
        if (!from)
            simd_fill(sizeof(float), &pass->filler, inner, to);
        else if (inner > 1)
            filter_rows(pass, from, taps, inner, to);
        else if (index >= pass->whole_begin && index < pass->whole_end)
            made = slide_along(pass, (size_t)(from - pass->from), taps,
                               simd_min(pass->whole_end - index, (size_t)end - item), &slid, to);
        else
            *to = filter_one(pass, from, taps);
        index = index + made < pass->output ? index + made : 0;
        outer += index == 0;
    }
}

static size_t reserve(tn_launch *launch, size_t count, size_t size) {
    return simd_reserve_scratch(launch, simd_times(count, simd_divide_up(size, sizeof(float))));
}

/* Axes that shrink go first, so that no image between is larger than both input and output.
 * Those that grow start with the last, whose pass is the slowest, while the image is small. */
static void plan_passes(tn_launch *launch, uint32_t axes) {
    filter_plan *plan = launch->plan;
    const tn_tensor *out = &launch->call.outputs[0];
    tn_tensor shape = launch->call.inputs[0];
    size_t longest = 0, images[2] = {0, 0};
    for (int i = 0; i < 2 * shape.rank; i++) {
        const int axis = i < shape.rank ? i : 2 * shape.rank - 1 - i;
        if (!(axes >> axis & 1) || (i < shape.rank && out->dims[axis] > shape.dims[axis]))
            continue;
        axes &= ~(1U << axis);
        if (plan->pass_count > 0)
            images[plan->pass_count % 2] =
                simd_max(images[plan->pass_count % 2], simd_count(&shape));
        plan->passes[plan->pass_count++] =
            (filter_pass){.axis = axis,
                          .outer = (size_t)tn_dims_product(&shape, 0, axis),
                          .input = (size_t)shape.dims[axis],
                          .output = (size_t)out->dims[axis],
                          .inner = (size_t)tn_dims_product(&shape, axis + 1, shape.rank),
                          .step = 1};
        shape.dims[axis] = out->dims[axis];
        longest = simd_max(longest, (size_t)out->dims[axis]);
    }
    for (int i = 0; i < 2; i++)
        plan->images[i] = simd_reserve_scratch(launch, images[i]);
    plan->taps = reserve(launch, longest, sizeof(filter_taps));
}

typedef void (*tap_lister)(const tn_launch *launch, filter_pass *pass, filter_taps *taps);

static tenon_status run_passes(const tn_launch *launch, tap_lister list_taps) {
    const filter_plan *plan = launch->plan;
    const tn_tensor *out = &launch->call.outputs[0];
    const float *from = simd_input(&launch->call, 0);
    filter_taps *taps = (void *)simd_scratch(launch, plan->taps);
    if (plan->pass_count == 0)
        memcpy(out->data, launch->call.inputs[0].data, tn_tensor_bytes(out));
    for (int i = 0; i < plan->pass_count; i++) {
        filter_pass pass = plan->passes[i];
        list_taps(launch, &pass, taps);
        pass.taps = taps;
        pass.from = from;
        pass.to =
            i + 1 < plan->pass_count ? simd_scratch(launch, plan->images[(i + 1) % 2]) : out->data;
        if (pass.inner > 0)
            simd_parallel_for(launch->threads, pass.outer * pass.output, pass.inner + 8,
                              filter_share, &pass);
        from = pass.to;
    }
    return TENON_OK;
}

static const char *supports_pool(const tn_launch *launch) {
    return launch->call.output_count > 1 ? "it gives no indices" : NULL;
}

static tenon_status prepare_pool(tn_launch *launch) {
    filter_plan *plan = launch->plan;
    plan->window = tn_pool_measure(&launch->call);
    plan_passes(launch, ((1U << plan->window.spatial_rank) - 1)
                            << (plan->window.channels_last ? 1 : 2));
    return TENON_OK;
}

/* How many taps of a window lie less than `distance` from its first. */
static int64_t taps_within(const tn_window *window, int axis, int64_t distance) {
    const int64_t count = distance > 0 ? (distance - 1) / window->dilation[axis] + 1 : 0;
    return count < window->kernel[axis] ? count : window->kernel[axis];
}

static void list_pool_taps(const tn_launch *launch, filter_pass *pass, filter_taps *taps) {
    const tn_window *window = &((const filter_plan *)launch->plan)->window;
    const int axis =
        TN_WINDOW_AXES - window->spatial_rank + pass->axis - (window->channels_last ? 1 : 2);
    pass->takes_largest = launch->call.op == &tn_op_max_pool;
    pass->filler = pass->takes_largest ? -INFINITY : 0;
    pass->stride = (size_t)window->stride[axis];
    const bool counts_padding = launch->call.attrs[TN_AVERAGE_POOL_COUNT_INCLUDE_PAD].i;
    pass->step = (size_t)window->dilation[axis];
    for (size_t i = 0; i < pass->output; i++) {
        const int64_t start = (int64_t)i * window->stride[axis] - window->pad_begin[axis];
        const int64_t skipped = taps_within(window, axis, -start);
        const int64_t count = taps_within(window, axis, window->in[axis] - start) - skipped;
        const int64_t padded =
            taps_within(window, axis, window->in[axis] + window->pad_end[axis] - start);
        taps[i] = (filter_taps){(size_t)(start + skipped * window->dilation[axis]), (size_t)count,
                                NULL, (float)(counts_padding ? padded : count)};
        if (count == window->kernel[axis]) {
            pass->whole_begin = pass->whole_end ? pass->whole_begin : i;
            pass->whole_end = i + 1;
        }
    }
}

static tenon_status run_pool(tn_launch *launch) {
    return run_passes(launch, list_pool_taps);
}

static const char *supports_resize(const tn_launch *launch) {
    const bool nearest = launch->call.attrs[TN_RESIZE_MODE].i == TN_INTERPOLATE_NEAREST;
    return nearest ? "it interpolates only" : NULL;
}

static tenon_status prepare_resize(tn_launch *launch) {
    filter_plan *plan = launch->plan;
    tn_tensor shape;
    TN_TRY(tn_resize_resolve(&launch->call, &shape, plan->resized));
    uint32_t axes = 0;
    size_t most_taps = 0, most_weights = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        const tn_resize_axis *resized = &plan->resized[axis];
        if (resized->unchanged)
            continue;
        axes |= 1U << axis;
        most_taps = simd_max(most_taps, (size_t)resized->most_taps);
        most_weights =
            simd_max(most_weights, simd_times((size_t)resized->out, (size_t)resized->most_taps));
    }
    plan_passes(launch, axes);
    plan->weights = simd_reserve_scratch(launch, most_weights);
    plan->sources = reserve(launch, most_taps, sizeof(int64_t));
    plan->exact_weights = reserve(launch, most_taps, sizeof(double));
    return TENON_OK;
}

/* The sources come in order, and repeat where they were clamped to the image. */
static void list_resize_taps(const tn_launch *launch, filter_pass *pass, filter_taps *taps) {
    const filter_plan *plan = launch->plan;
    int64_t *sources = (void *)simd_scratch(launch, plan->sources);
    double *exact = (void *)simd_scratch(launch, plan->exact_weights);
    float *weights = simd_scratch(launch, plan->weights);
    pass->filler = (float)launch->call.attrs[TN_RESIZE_EXTRAPOLATION_VALUE].f;
    for (size_t i = 0; i < pass->output; i++) {
        const int64_t count =
            tn_resize_taps(&plan->resized[pass->axis], (int64_t)i, sources, exact);
        taps[i] = (filter_taps){.weights = weights, .divisor = 1.0F};
        if (count == 0)
            continue;
        taps[i].first = (size_t)sources[0];
        taps[i].count = (size_t)(sources[count - 1] - sources[0] + 1);
        memset(weights, 0, taps[i].count * sizeof(float));
        for (int64_t tap = 0; tap < count; tap++)
            weights[sources[tap] - sources[0]] += (float)exact[tap];
        weights += taps[i].count;
    }
}

static tenon_status run_resize(tn_launch *launch) {
    return run_passes(launch, list_resize_taps);
}

#define FILTER(name, stage)                                                                        \
    {.op = (name),                                                                                 \
     .dtypes = TN_FLOAT32_ONLY,                                                                    \
     .plan_bytes = sizeof(filter_plan),                                                            \
     .supports = supports_##stage,                                                                 \
     .prepare = prepare_##stage,                                                                   \
     .run = run_##stage}

const tn_kernel simd_filter_kernels[] = {
    FILTER("average_pool", pool),
    FILTER("max_pool", pool),
    FILTER("resize", resize),
    {0},
};
