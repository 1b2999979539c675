/* Windows that treat each channel apart: depthwise convolution and max pooling. */
#ifndef TENON_SIMD_VECTOR_WINDOW_H
#define TENON_SIMD_VECTOR_WINDOW_H

#include "backends/simd/vector/elementwise.h"

#include <math.h>

enum {
    WINDOW_GROUP = 8, /* the most sums that advance together */
    STRIP_PIXELS = 7, /* which leaves registers for the weights, and divides the usual widths */
    WIDEST_STRIP_KERNEL = 5,
};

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

/* Neighbouring windows overlap, so a strip of them loads each value once. Its first and last
 * `kernel / 2` columns may be padding. */
typedef struct strip {
    size_t pixel;
    size_t first, end; /* of its columns, those inside the image */
} strip;

VEC_INLINE void convolve_strip_vector(int kernel, int stride, const simd_window_row *row,
                                      tap_range y, strip at, size_t channel, size_t count) {
    const int span = (STRIP_PIXELS - 1) * stride + kernel;
    const size_t channels = row->channels;
    const size_t left = at.pixel * (size_t)stride - row->x.pad; /* wraps before the image */
    vec results[STRIP_PIXELS];
    VEC_UNROLL
    for (int i = 0; i < STRIP_PIXELS; i++)
        results[i] = load_bias(&row->epilogue, channel, count);
    for (size_t line = 0; line < y.count; line++) {
        const float *taps = row->weights + (y.first + line) * (size_t)kernel * channels + channel;
        size_t from =
            ((y.position + line * row->y.dilation) * row->x.input + left) * channels + channel;
        vec weights[WIDEST_STRIP_KERNEL];
        VEC_UNROLL
        for (int tap = 0; tap < kernel; tap++)
            weights[tap] = vec_load_some(taps + (size_t)tap * channels, count);
        VEC_UNROLL
        for (int column = 0; column < span; column++, from += channels) {
            if ((column < kernel / 2 && (size_t)column < at.first) ||
                (column >= span - kernel / 2 && (size_t)column >= at.end))
                continue;
            const vec value = vec_load_some(row->image + from, count);
            VEC_UNROLL
            for (int i = 0; i < STRIP_PIXELS; i++) {
                const int tap = column - i * stride;
                if (tap >= 0 && tap < kernel)
                    results[i] = vec_accumulate(value, weights[tap], results[i]);
            }
        }
    }
    store_results(&row->epilogue,
                  (result_block){STRIP_PIXELS, 1, count, at.pixel * channels + channel, channels},
                  results, row->out);
}

/* Returns how many pixels it made, from the start of the row. */
VEC_INLINE size_t convolve_strips(int kernel, int stride, simd_window_row row) {
    const size_t span = (size_t)(STRIP_PIXELS - 1) * (size_t)stride + (size_t)kernel;
    const size_t border = (size_t)kernel / 2;
    const tap_range y = taps_inside(&row.y, row.row);
    strip at = {0, row.x.pad, 0};
    for (; at.pixel + STRIP_PIXELS <= row.x.output; at.pixel += STRIP_PIXELS, at.first = 0) {
        const size_t start = at.pixel * (size_t)stride;
        if (at.first > border || start + span - border > row.x.pad + row.x.input)
            break;
        at.end = row.x.pad + row.x.input - start;
        size_t channel = 0;
        for (; channel + VEC_LANES <= row.channels; channel += VEC_LANES)
            convolve_strip_vector(kernel, stride, &row, y, at, channel, VEC_LANES);
        if (channel < row.channels)
            convolve_strip_vector(kernel, stride, &row, y, at, channel, row.channels - channel);
    }
    return at.pixel;
}

static size_t convolve_usual_strips(const simd_window_row *row) {
    const simd_axis *x = &row->x;
    if (x->dilation != 1 || x->stride > 2)
        return 0;
    if (x->kernel == 3)
        return x->stride == 1 ? convolve_strips(3, 1, *row) : convolve_strips(3, 2, *row);
    if (x->kernel == 5)
        return x->stride == 1 ? convolve_strips(5, 1, *row) : convolve_strips(5, 2, *row);
    return 0;
}

VEC_INLINE void slide_row(bool pool, const simd_window_row *row) {
    enum { RUN = 4 };
    const size_t channels = row->channels;
    const tap_range y = taps_inside(&row->y, row->row);
    for (size_t pixel = pool ? 0 : convolve_usual_strips(row); pixel < row->x.output;) {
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
