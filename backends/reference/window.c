/* Pools, and the ops that undo them. The family's convolutions are in convolution.c. */
#include "backends/reference/move.h"
#include "backends/reference/taps.h"

#include <math.h>

/* One channel of one image. */
typedef struct plane {
    const tn_tensor *x;
    int64_t offset, step;
    int64_t number;
} plane;

static double load_tap(const plane *from, const tn_taps *taps) {
    return tn_real_at(from->x, from->offset + taps->place * from->step);
}

static int64_t column_major(const tn_window *window, int64_t place) {
    int64_t reversed = 0;
    for (int axis = TN_WINDOW_AXES - 1; axis >= 0; axis--) {
        reversed = reversed * window->in[axis] + place % window->in[axis];
        place /= window->in[axis];
    }
    return reversed;
}

/* The place of the first maximum, or -1 in a window that is all padding. */
static int64_t find_max(const plane *from, tn_taps taps) {
    double best = -INFINITY;
    int64_t place = -1;
    while (!isnan(best) && tn_taps_next(&taps)) {
        double value = load_tap(from, &taps);
        if (place < 0 || !(value <= best)) {
            best = value;
            place = taps.place;
        }
    }
    return place;
}

static double pool_max(const tn_call *call, const plane *from, tn_taps taps, int64_t target) {
    int64_t place = taps.place = find_max(from, taps);
    double best = place < 0 ? -INFINITY : load_tap(from, &taps);
    if (call->output_count > 1) {
        if (place >= 0 && call->attrs[TN_MAX_POOL_STORAGE_ORDER].i)
            place = column_major(taps.window, place);
        tn_store_int(TENON_INT64, call->outputs[1].data, target,
                     place < 0 ? -1 : from->number * tn_volume(taps.window->in) + place);
    }
    return best;
}

static double pool_average(const tn_call *call, const plane *from, tn_taps taps) {
    double sum = 0;
    while (tn_taps_next(&taps))
        sum += load_tap(from, &taps);
    double count = call->attrs[TN_AVERAGE_POOL_COUNT_INCLUDE_PAD].i ? tn_taps_padded_count(&taps)
                                                                    : (double)taps.count;
    return count > 0 ? sum / count : 0;
}

static double pool_norm(const tn_call *call, const plane *from, tn_taps taps) {
    double p = (double)call->attrs[TN_LP_POOL_P].i, sum = 0;
    while (tn_taps_next(&taps))
        sum += pow(fabs(load_tap(from, &taps)), p);
    return pow(sum, 1 / p);
}

static void pass_to_max(const tn_call *call, const plane *from, tn_taps taps, int64_t source) {
    const tn_tensor *gradient = &call->inputs[1], *out = call->outputs;
    int64_t place = find_max(from, taps), target = from->offset + place * from->step;
    if (place >= 0)
        tn_store_double(out->dtype, out->data, target,
                        tn_load_double(out->dtype, out->data, target) +
                            tn_load_double(gradient->dtype, gradient->data, source));
}

enum { POOL_MAX, POOL_AVERAGE, POOL_NORM, POOL_MAX_GRADIENT };

static tenon_status run_pool(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *out = call->outputs;
    tn_window window = tn_pool_measure(call);
    int kind = launch->kernel->variant;
    int64_t channels = window.in_channels;
    int64_t places = tn_volume(window.in), positions = tn_volume(window.out);
    if (kind == POOL_MAX_GRADIENT)
        tn_clear(out, 0, tn_element_count(out));
    for (int64_t position = 0; position < positions; position++) {
        tn_taps taps = tn_taps_at(&window, position);
        for (int64_t number = 0; number < window.batches * channels; number++) {
            int64_t batch = number / channels, channel = number % channels;
            plane from = {call->inputs,
                          tn_window_offset(&window, channels, places, batch, channel, 0),
                          window.channels_last ? channels : 1, number};
            int64_t target =
                tn_window_offset(&window, channels, positions, batch, channel, position);
            if (kind == POOL_MAX_GRADIENT) {
                pass_to_max(call, &from, taps, target);
                continue;
            }
            double value = kind == POOL_MAX       ? pool_max(call, &from, taps, target)
                           : kind == POOL_AVERAGE ? pool_average(call, &from, taps)
                                                  : pool_norm(call, &from, taps);
            tn_store_double(out->dtype, out->data, target, value);
        }
    }
    return TENON_OK;
}

static tenon_status run_max_unpool(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *out = call->outputs;
    tn_window window;
    TN_TRY(tn_max_unpool_resolve(call, &window));
    const tn_tensor *counted = call->attrs[TN_MAX_UNPOOL_PADS_TO_SHAPE].i ? &window.result : out;
    for (int axis = 0; axis < out->rank; axis++)
        counted = counted->dims[axis] > out->dims[axis] ? out : counted;
    int64_t strides[TN_MAX_RANK], indices[TN_RUN_LENGTH];
    const int64_t count = tn_element_count(call->inputs), limit = tn_element_count(counted);
    const bool is_padded = !tn_same_shape(counted, out);
    const int64_t size = (int64_t)tn_dtype_size(out->dtype);
    tn_dense_strides(out, strides);
    tn_clear(out, 0, tn_element_count(out));
    for (int64_t i = 0; i < count; i++) {
        if (i % TN_RUN_LENGTH == 0)
            tn_load_ints(&call->inputs[1], i, 1, tn_run_length(i, count), indices);
        int64_t index = indices[i % TN_RUN_LENGTH];
        TN_TRY(tn_resolve_index(limit, &index));
        int64_t target = is_padded ? 0 : index;
        for (int axis = out->rank - 1; is_padded && axis >= 0; axis--) {
            target += index % counted->dims[axis] * strides[axis];
            index /= counted->dims[axis];
        }
        tn_move_sized(size, out->data, target, call->inputs->data, i, 1);
    }
    return TENON_OK;
}

static tenon_status prepare_col2im(tn_launch *launch) {
    const tn_tensor *out = launch->call.outputs;
    launch->scratch_bytes = (size_t)tn_dims_product(out, 2, out->rank) * sizeof(double);
    return TENON_OK;
}

static tenon_status run_col2im(tn_launch *launch) {
    const tn_tensor *columns = launch->call.inputs, *out = launch->call.outputs;
    tn_window window;
    TN_TRY(tn_col2im_resolve(&launch->call, out, &window));
    int64_t places = tn_volume(window.in), positions = tn_volume(window.out);
    double *sums = launch->scratch;
    for (int64_t number = 0; number < window.batches * window.in_channels; number++) {
        int64_t first_row = number * tn_volume(window.kernel);
        memset(sums, 0, (size_t)places * sizeof *sums);
        for (int64_t position = 0; position < positions; position++)
            for (tn_taps taps = tn_taps_at(&window, position); tn_taps_next(&taps);)
                sums[taps.place] += tn_load_double(columns->dtype, columns->data,
                                                   (first_row + taps.tap) * positions + position);
        tn_store_doubles(out, number * places, 1, places, sums);
    }
    return TENON_OK;
}

const tn_kernel tn_reference_window[] = {
    {.op = "max_pool", .variant = POOL_MAX, .run = run_pool},
    {.op = "average_pool", .variant = POOL_AVERAGE, .run = run_pool},
    {.op = "lp_pool", .variant = POOL_NORM, .run = run_pool},
    {.op = "max_pool_gradient", .variant = POOL_MAX_GRADIENT, .run = run_pool},
    {.op = "max_unpool", .run = run_max_unpool},
    {.op = "col2im", .prepare = prepare_col2im, .run = run_col2im},
    {0},
};
