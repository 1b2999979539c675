/* Pools. The family's convolutions are in convolution.c. */
#include "backends/reference/reference.h"
#include "backends/reference/taps.h"

#include <math.h>

/* One channel of one image. */
typedef struct plane {
    const tn_tensor *x;
    int64_t offset, step;
    int64_t number;
} plane;

static double load_tap(const plane *from, const tn_taps *taps) {
    return tn_load_double(from->x->dtype, from->x->data, from->offset + taps->place * from->step);
}

static int64_t column_major(const tn_window *window, int64_t place) {
    int64_t reversed = 0;
    for (int axis = TN_WINDOW_AXES - 1; axis >= 0; axis--) {
        reversed = reversed * window->in[axis] + place % window->in[axis];
        place /= window->in[axis];
    }
    return reversed;
}

static double pool_max(const tn_call *call, const plane *from, tn_taps taps, int64_t target) {
    double best = -INFINITY;
    int64_t place = -1;
    while (!isnan(best) && tn_taps_next(&taps)) {
        double value = load_tap(from, &taps);
        if (place < 0 || !(value <= best)) {
            best = value;
            place = taps.place;
        }
    }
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

enum { POOL_MAX, POOL_AVERAGE };

static tenon_status run_pool(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *out = call->outputs;
    tn_window window = tn_pool_measure(call);
    int64_t channels = window.in_channels;
    int64_t places = tn_volume(window.in), positions = tn_volume(window.out);
    for (int64_t position = 0; position < positions; position++) {
        tn_taps taps = tn_taps_at(&window, position);
        for (int64_t number = 0; number < window.batches * channels; number++) {
            int64_t batch = number / channels, channel = number % channels;
            plane from = {call->inputs,
                          tn_window_offset(&window, channels, places, batch, channel, 0),
                          window.channels_last ? channels : 1, number};
            int64_t target =
                tn_window_offset(&window, channels, positions, batch, channel, position);
            double value = launch->kernel->variant == POOL_MAX ? pool_max(call, &from, taps, target)
                                                               : pool_average(call, &from, taps);
            tn_store_double(out->dtype, out->data, target, value);
        }
    }
    return TENON_OK;
}

const tn_kernel tn_reference_window[] = {
    {.op = "max_pool", .variant = POOL_MAX, .run = run_pool},
    {.op = "average_pool", .variant = POOL_AVERAGE, .run = run_pool},
    {0},
};
