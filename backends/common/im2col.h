/* Lays a convolution's windows out as the columns of a matrix. */
#ifndef TENON_BACKENDS_COMMON_IM2COL_H
#define TENON_BACKENDS_COMMON_IM2COL_H

#include "ops/window/window.h"

static inline int64_t tn_window_volume(const int64_t sizes[TN_WINDOW_AXES]) {
    return sizes[0] * sizes[1] * sizes[2];
}

static inline int tn_window_channel_axis(const tn_window *window) {
    return window->channels_last ? window->spatial_rank + 1 : 1;
}

/* Fills `columns`, which is [channels of a group][taps][count], for `count` output pixels from
 * `first` on. `image` points at the group's first channel in one image, of either layout. Elements
 * have 4 or 8 bytes. */
void tn_im2col(const tn_window *window, size_t element_size, const void *image, int64_t first,
               int64_t count, void *columns);

#endif
