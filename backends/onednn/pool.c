/* max_pool and average_pool, for the windows on which oneDNN agrees with ONNX. */
#include "backends/common/im2col.h"
#include "backends/onednn/kernels.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

enum { MAX_POOL, AVERAGE_POOL };
/* What reading one element costs, in multiply-adds of a product. */
enum { READ_COST = 8, ELEMENTS_PER_THREAD = 16384, MOST_TAPS = 1 << 24 };

typedef struct pool_plan {
    tn_window window;
    dnn_step step;
} pool_plan;

static bool counts_padding(const tn_launch *launch) {
    return launch->kernel->variant == AVERAGE_POOL &&
           launch->call.attrs[TN_AVERAGE_POOL_COUNT_INCLUDE_PAD].i;
}

static const char *pool_supports(const tn_launch *launch) {
    const tn_attr *attrs = launch->call.attrs, *dilations = &attrs[TN_WINDOW_DILATIONS];
    if (launch->call.output_count > 1)
        return "it gives no indices";
    if (attrs[TN_POOL_CEIL_MODE].i && counts_padding(launch))
        return "it would count what ceil_mode adds as padding";
    for (int i = 0; i < dilations->count; i++)
        if (dilations->ints[i] != 1)
            return "it takes no dilations";
    double taps = 1;
    for (int i = 0; i < attrs[TN_POOL_KERNEL_SHAPE].count; i++)
        taps *= (double)attrs[TN_POOL_KERNEL_SHAPE].ints[i];
    return taps > MOST_TAPS ? "it would visit all the padding of so large a window" : NULL;
}

static tenon_status pool_prepare(tn_launch *launch) {
    pool_plan *plan = launch->plan;
    const tn_window *window = &plan->window;
    plan->window = tn_pool_measure(&launch->call);
    launch->algorithm = "plain loop";
    /* oneDNN's SSE4.1 code crashes on a tensor that is not aligned to 16 bytes. */
    if (tn_element_count(launch->call.inputs) == 0 ||
        dnnl_get_effective_cpu_isa() == dnnl_cpu_isa_sse41)
        return TENON_OK;
    double reads = (double)tn_element_count(&window->result) * tn_window_volume(window->kernel);
    dnn_problem problem = {.kind = DNN_POOLING,
                           .threads = dnn_useful_threads(launch, reads * READ_COST),
                           .source = dnn_image_view(window, false, window->channels_last),
                           .result = dnn_image_view(window, true, window->channels_last),
                           .pooling = counts_padding(launch) ? dnnl_pooling_avg_include_padding
                                                             : dnnl_pooling_avg_exclude_padding};
    if (launch->kernel->variant == MAX_POOL)
        problem.pooling = dnnl_pooling_max;
    dnn_set_window(&problem, window);
    TN_TRY(dnn_step_build(&plan->step, &problem));
    launch->scratch_bytes = plan->step.scratch_bytes;
    launch->algorithm = dnn_implementation(plan->step.description);
    return TENON_OK;
}

typedef struct screening {
    const float *values;
    atomic_bool found;
} screening;

static void screen_range(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    screening *job = argument;
    int found = 0;
    for (int64_t i = begin; i < end; i++)
        found |= !(job->values[i] >= -FLT_MAX);
    if (found)
        job->found = true;
}

/* oneDNN's maximum starts from -FLT_MAX and skips NaN, so it is wrong for NaN and -infinity. */
static bool defeats_maximum(const tn_launch *launch) {
    screening job = {.values = launch->call.inputs[0].data};
    tn_parallel_for(launch->threads, tn_element_count(launch->call.inputs), ELEMENTS_PER_THREAD,
                    screen_range, &job);
    return job.found;
}

/* `step` is the distance between two pixels of the channel. */
static float pool_window(const tn_launch *launch, const float *channel, int64_t step,
                         int64_t pixel) {
    const tn_window *window = &((const pool_plan *)launch->plan)->window;
    int64_t begin[TN_WINDOW_AXES], end[TN_WINDOW_AXES], count = 0;
    for (int axis = TN_WINDOW_AXES - 1; axis >= 0; pixel /= window->out[axis--]) {
        int64_t first = pixel % window->out[axis] * window->stride[axis] - window->pad_begin[axis];
        int64_t last = first + window->kernel[axis];
        begin[axis] = first > 0 ? first : 0;
        end[axis] = last < window->in[axis] ? last : window->in[axis];
    }
    float best = -INFINITY;
    double sum = 0;
    for (int64_t z = begin[0]; z < end[0]; z++) {
        for (int64_t y = begin[1]; y < end[1]; y++) {
            for (int64_t x = begin[2]; x < end[2]; x++, count++) {
                float value = channel[((z * window->in[1] + y) * window->in[2] + x) * step];
                best = value > best || isnan(value) ? value : best;
                sum += value;
            }
        }
    }
    if (launch->kernel->variant == MAX_POOL)
        return best;
    count = counts_padding(launch) ? tn_window_volume(window->kernel) : count;
    return count ? (float)(sum / (double)count) : 0;
}

/* For data that oneDNN cannot be given. */
static void pool_plainly(const tn_launch *launch, const float *x, float *out) {
    const tn_window *window = &((const pool_plan *)launch->plan)->window;
    int64_t channels = window->in_channels, step = window->channels_last ? channels : 1;
    int64_t in_pixels = tn_window_volume(window->in), pixels = tn_window_volume(window->out);
    for (int64_t plane = 0; plane < window->batches * channels; plane++) {
        int64_t within = plane % step, planes_before = plane - within;
        const float *channel = in_pixels ? x + planes_before * in_pixels + within : NULL;
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            out[planes_before * pixels + within + pixel * step] =
                pool_window(launch, channel, step, pixel);
    }
}

static tenon_status pool_run(tn_launch *launch) {
    const pool_plan *plan = launch->plan;
    const float *x = launch->call.inputs[0].data;
    float *out = launch->call.outputs[0].data;
    if (plan->step.primitive && !(launch->kernel->variant == MAX_POOL && defeats_maximum(launch)))
        return dnn_step_run(&plan->step,
                            (dnn_operands){.source = x, .result = out, .scratch = launch->scratch});
    pool_plainly(launch, x, out);
    return TENON_OK;
}

static void pool_release(tn_launch *launch) {
    dnn_step_release(&((pool_plan *)launch->plan)->step);
}

#define POOL_ROW                                                                                   \
    .dtypes = TN_FLOAT32_ONLY, .plan_bytes = sizeof(pool_plan), .supports = pool_supports,         \
    .prepare = pool_prepare, .run = pool_run, .release = pool_release

const tn_kernel dnn_pool_kernels[] = {{.op = "max_pool", .variant = MAX_POOL, POOL_ROW},
                                      {.op = "average_pool", .variant = AVERAGE_POOL, POOL_ROW},
                                      {0}};
