#include "backends/common/im2col.h"

#include <string.h>

/* What one tap of the filter sees along part of an output row: zeros, `length` pixels from `pixel`
 * on, and zeros again. */
typedef struct tap_run {
    int64_t zeros_before, length, pixel;
} tap_run;

static tap_run find_run(const tn_window *window, int64_t first, int64_t count, int64_t tap) {
    int64_t at[TN_WINDOW_AXES];
    for (int axis = TN_WINDOW_AXES - 1; axis >= 0; axis--) {
        at[axis] = first % window->out[axis] * window->stride[axis] - window->pad_begin[axis] +
                   tap % window->kernel[axis] * window->dilation[axis];
        first /= window->out[axis];
        tap /= window->kernel[axis];
    }
    int64_t x = at[2], step = window->stride[2], width = window->in[2];
    if (at[0] < 0 || at[0] >= window->in[0] || at[1] < 0 || at[1] >= window->in[1] || x >= width)
        return (tap_run){0};
    int64_t begin = x < 0 ? (step - 1 - x) / step : 0, end = (width - 1 - x) / step + 1;
    end = end < count ? end : count;
    if (begin >= end)
        return (tap_run){0};
    return (tap_run){begin, end - begin,
                     (at[0] * window->in[1] + at[1]) * width + x + begin * step};
}

static void gather(char *to, const char *from, int64_t count, size_t step, size_t size) {
    if (step == size) {
        memcpy(to, from, (size_t)count * size);
    } else if (size == sizeof(float)) {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * sizeof(float), from + i * step, sizeof(float));
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * sizeof(double), from + i * step, sizeof(double));
    }
}

void tn_im2col(const tn_window *window, size_t element_size, const void *image, int64_t first,
               int64_t count, void *columns) {
    int64_t channels = window->in_channels / window->groups;
    int64_t taps = tn_window_volume(window->kernel);
    size_t pixel_step = element_size * (window->channels_last ? window->in_channels : 1);
    size_t channel_step = element_size * (window->channels_last ? 1 : tn_window_volume(window->in));
    for (int64_t done = 0, part; done < count; done += part) {
        part = window->out[2] - (first + done) % window->out[2];
        part = part < count - done ? part : count - done;
        for (int64_t tap = 0; tap < taps; tap++) {
            tap_run run = find_run(window, first + done, part, tap);
            for (int64_t channel = 0; channel < channels; channel++) {
                char *to = (char *)columns + ((channel * taps + tap) * count + done) * element_size;
                if (run.length < part)
                    memset(to, 0, (size_t)part * element_size);
                if (run.length)
                    gather(to + run.zeros_before * element_size,
                           (const char *)image + channel * channel_step + run.pixel * pixel_step,
                           run.length, pixel_step * window->stride[2], element_size);
            }
        }
    }
}
