/* Reading an image between its pixels: a weighted sum of neighbours, built up axis by axis. */
#ifndef TENON_BACKENDS_REFERENCE_SAMPLE_H
#define TENON_BACKENDS_REFERENCE_SAMPLE_H

#include "ops/image/image.h"

/* What lies outside the image. The first three are grid_sample's padding modes. */
typedef enum tn_outside {
    TN_OUTSIDE_ZEROS = TN_GRID_ZEROS,
    TN_OUTSIDE_BORDER = TN_GRID_BORDER,
    TN_OUTSIDE_MIRROR_AT_EDGE = TN_GRID_REFLECTION,
    TN_OUTSIDE_MIRROR_AT_CENTRE /* of the outermost pixel */
} tn_outside;

/* Four neighbours on each of three axes. */
enum { TN_SAMPLE_MOST = 64 };

typedef struct tn_sample {
    int count;
    int64_t offsets[TN_SAMPLE_MOST];
    double weights[TN_SAMPLE_MOST];
} tn_sample;

static inline tn_sample tn_sample_start(void) {
    return (tn_sample){.count = 1, .weights = {1}};
}

/* Pixel i of the axis lies at coordinate i. */
void tn_sample_axis(tn_sample *sample, tn_interpolation interpolation, tn_outside outside,
                    double coordinate, int64_t size, int64_t stride);
double tn_sample_read(const tn_sample *sample, const tn_tensor *image, int64_t offset);

#endif
