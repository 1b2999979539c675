/* Windows that treat each channel apart: depthwise convolution and max pooling. */
#ifndef TENON_SIMD_VECTOR_WINDOW_H
#define TENON_SIMD_VECTOR_WINDOW_H

#include "backends/simd/vector/elementwise.h"

#include <math.h>

enum { WINDOW_GROUP = 8 }; /* the most sums that advance together */

/* The taps of a window that fall inside the image, along one axis. */
typedef struct tap_range {
    size_t first, count;
    size_t position; /* in the image, of the first */
} tap_range;

static tap_range taps_inside(const simd_axis *axis, size_t output) {
    const size_t start = output * axis->stride; /* counted from the start of the padding */
    const size_t limit = axis->pad + axis->input;
    size_t first = 0;
    size_t end = axis->kernel;
    while (first < end && start + first * axis->dilation < axis->pad)
        first++;
    while (end > first && start + (end - 1) * axis->dilation >= limit)
        end--;
    return (tap_range){first, end - first,
                       end > first ? start + first * axis->dilation - axis->pad : 0};
}

/* Neighbouring pixels whose windows have the same taps inside the image. */
typedef struct pixel_run {
    const float *input, *weights; /* at the first of those taps */
    size_t tap_rows, tap_columns;
    size_t out_offset;
} pixel_run;

/* Computes `pixels` by `vectors` results from `channel` on; `count` floats of each vector. */
VEC_INLINE void slide_group(bool pool, int pixels, int vectors, const simd_window_row *row,
                            const pixel_run *run, size_t channel, size_t count) {
    const size_t channels = row->channels;
    const size_t pixel_step = row->x.stride * channels;
    vec results[WINDOW_GROUP];
    VEC_UNROLL
    for (int i = 0; i < pixels * vectors; i++) {
        const size_t column = channel + (size_t)(i % vectors) * VEC_LANES;
        results[i] = pool ? vec_set(-INFINITY) : load_bias(&row->epilogue, column, count);
    }
    for (size_t y = 0; y < run->tap_rows; y++) {
        size_t from = y * row->y.dilation * row->x.input * channels + channel;
        size_t tap = y * row->x.kernel * channels + channel;
        for (size_t x = 0; x < run->tap_columns; x++) {
            VEC_UNROLL
            for (int i = 0; i < pixels * vectors; i++) {
                const size_t lane = (size_t)(i % vectors) * VEC_LANES;
                const vec value = vec_load_some(
                    run->input + from + (size_t)(i / vectors) * pixel_step + lane, count);
                results[i] = pool ? vec_max(results[i], value)
                                  : vec_fma(value, vec_load_some(run->weights + tap + lane, count),
                                            results[i]);
            }
            from += row->x.dilation * channels;
            tap += channels;
        }
    }
    store_results(&row->epilogue,
                  (result_block){pixels, vectors, count, run->out_offset + channel, channels},
                  results, row->out);
}

VEC_INLINE void slide_run(bool pool, int pixels, const simd_window_row *row, const pixel_run *run) {
    const int vectors = pixels == 1 ? 4 : WINDOW_GROUP / pixels;
    const size_t width = (size_t)vectors * VEC_LANES;
    size_t channel = 0;
    for (; channel + width <= row->channels; channel += width)
        slide_group(pool, pixels, vectors, row, run, channel, VEC_LANES);
    for (; channel < row->channels; channel += VEC_LANES)
        slide_group(pool, pixels, 1, row, run, channel, row->channels - channel);
}

VEC_INLINE void slide_row(bool pool, const simd_window_row *row) {
    enum { RUN = 4 };
    const size_t channels = row->channels;
    const tap_range y = taps_inside(&row->y, row->row);
    for (size_t pixel = 0; pixel < row->x.output;) {
        const tap_range x = taps_inside(&row->x, pixel);
        const pixel_run run = {
            row->image + (y.position * row->x.input + x.position) * channels,
            y.count && x.count
                ? simd_advance(row->weights, (y.first * row->x.kernel + x.first) * channels)
                : NULL,
            y.count, x.count, pixel * channels};
        if (x.count == row->x.kernel && pixel + RUN <= row->x.output &&
            taps_inside(&row->x, pixel + RUN - 1).count == x.count) {
            slide_run(pool, RUN, row, &run);
            pixel += RUN;
        } else {
            slide_run(pool, 1, row, &run);
            pixel++;
        }
    }
    activate_results(&row->epilogue, row->out, 1, row->x.output * channels, 0);
}

static void depthwise(const simd_window_row *row) {
    slide_row(false, row);
}

static void max_pool(const simd_window_row *row) {
    slide_row(true, row);
}

#endif
