/* Convolutions work on copies in double that have their channels innermost. */
#include "backends/reference/carve.h"
#include "backends/reference/reference.h"
#include "backends/reference/taps.h"

typedef struct convolution {
    tn_window window;
    int64_t in_width, out_width; /* channels in a group */
    double *filters;             /* [tap][input channel][output channel in its group] */
    double *image;               /* [place][input channel], of one batch */
    double *pixel;               /* [output channel] */
    double *sums;                /* laid out as the result */
} convolution;

static convolution lay_out(tn_launch *launch, tn_window window) {
    convolution work = {.window = window,
                        .in_width = window.in_channels / window.groups,
                        .out_width = window.out_channels / window.groups};
    tn_carver scratch = {launch->scratch, 0};
    work.filters = tn_carve(&scratch, tn_element_count(&launch->call.inputs[TN_PRODUCT_WEIGHT]));
    work.image = tn_carve(&scratch, tn_volume(window.in) * window.in_channels);
    work.pixel = tn_carve(&scratch, window.out_channels);
    work.sums = tn_carve(&scratch, tn_element_count(&window.result));
    launch->scratch_bytes = scratch.bytes;
    return work;
}

static void load_image(const convolution *work, const tn_tensor *x, int64_t batch) {
    const tn_window *window = &work->window;
    int64_t channels = window->in_channels, places = tn_volume(window->in);
    for (int64_t place = 0; place < places; place++)
        tn_load_doubles(x, tn_window_offset(window, channels, places, batch, 0, place),
                        window->channels_last ? 1 : places, channels,
                        work->image + place * channels);
}

static void load_filters(const convolution *work, const tn_tensor *weight) {
    int64_t taps = tn_volume(work->window.kernel), channels = work->window.in_channels;
    int64_t filter = work->in_width * taps;
    for (int64_t channel = 0; channel < channels; channel++) {
        int64_t group = channel / work->in_width, within = channel % work->in_width;
        for (int64_t tap = 0; tap < taps; tap++)
            tn_load_doubles(weight, group * work->out_width * filter + within * taps + tap, filter,
                            work->out_width,
                            work->filters + (tap * channels + channel) * work->out_width);
    }
}

static void start_pixel(const convolution *work, const tn_call *call) {
    const tn_tensor *bias = tn_optional_input(call, TN_PRODUCT_BIAS);
    for (int64_t channel = 0; channel < work->window.out_channels; channel++)
        work->pixel[channel] = bias ? tn_load_double(bias->dtype, bias->data, channel) : 0;
}

/* Adds what the channels of one input place give to those of one output place. */
static void add_tap(const convolution *work, int64_t tap, const double *in, double *restrict out) {
    int64_t width = work->out_width;
    const double *filter = work->filters + tap * work->window.in_channels * width;
    for (int64_t group = 0; group < work->window.groups; group++, out += width)
        for (int64_t channel = 0; channel < work->in_width; channel++, in++, filter += width)
            for (int64_t i = 0; i < width; i++)
                out[i] += *in * filter[i];
}

static void keep_pixel(const convolution *work, int64_t batch, int64_t position) {
    const tn_window *window = &work->window;
    int64_t channels = window->out_channels, positions = tn_volume(window->out);
    for (int64_t channel = 0; channel < channels; channel++)
        work->sums[tn_window_offset(window, channels, positions, batch, channel, position)] =
            work->pixel[channel];
}

static tenon_status prepare_conv(tn_launch *launch) {
    lay_out(launch, tn_conv_measure(&launch->call));
    return TENON_OK;
}

static tenon_status run_conv(tn_launch *launch) {
    const tn_call *call = &launch->call;
    convolution work = lay_out(launch, tn_conv_measure(call));
    const tn_window *window = &work.window;
    load_filters(&work, &call->inputs[TN_PRODUCT_WEIGHT]);
    for (int64_t batch = 0; batch < window->batches; batch++) {
        load_image(&work, &call->inputs[TN_PRODUCT_X], batch);
        for (int64_t position = 0; position < tn_volume(window->out); position++) {
            start_pixel(&work, call);
            for (tn_taps taps = tn_taps_at(window, position); tn_taps_next(&taps);)
                add_tap(&work, taps.tap, work.image + taps.place * window->in_channels, work.pixel);
            keep_pixel(&work, batch, position);
        }
    }
    tn_reference_epilogue(call, &window->result, work.sums);
    return TENON_OK;
}

const tn_kernel tn_reference_convolution[] = {
    {.op = "conv", .prepare = prepare_conv, .run = run_conv},
    {0},
};
