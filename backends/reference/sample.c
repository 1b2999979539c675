#include "backends/reference/sample.h"

#include <math.h>

/* The pixel that stands for `index`, or -1 for none. */
static int64_t bring_inside(tn_outside outside, int64_t index, int64_t size) {
    if (index >= 0 && index < size)
        return index;
    if (outside == TN_OUTSIDE_ZEROS || size == 0)
        return -1;
    if (outside == TN_OUTSIDE_BORDER || size == 1)
        return index < 0 ? 0 : size - 1;
    int64_t repeats_edge = outside == TN_OUTSIDE_MIRROR_AT_EDGE;
    int64_t period = 2 * (size - 1 + repeats_edge);
    index = (index % period + period) % period;
    return index < size ? index : period - repeats_edge - index;
}

void tn_sample_axis(tn_sample *sample, tn_interpolation interpolation, tn_outside outside,
                    double coordinate, int64_t size, int64_t stride) {
    const double far = 1e15; /* whole numbers up to here are exact, and fit an int64 */
    double at = isnan(coordinate) ? 0 : fmin(fmax(coordinate, -far), far);
    bool nearest = interpolation == TN_INTERPOLATE_NEAREST;
    int width = nearest ? 1 : 2 * tn_interpolation_radius(interpolation);
    int64_t first = nearest ? (int64_t)nearbyint(at) : (int64_t)floor(at) + 1 - width / 2;
    const tn_sample before = *sample;
    sample->count = 0;
    for (int64_t index = first; index < first + width; index++) {
        int64_t pixel = bring_inside(outside, index, size);
        double weight =
            nearest ? 1
                    : tn_interpolation_weight(interpolation, TN_USUAL_CUBIC_A, at - (double)index);
        for (int i = 0; pixel >= 0 && i < before.count; i++) {
            sample->offsets[sample->count] = before.offsets[i] + pixel * stride;
            sample->weights[sample->count++] = isnan(coordinate) ? NAN : before.weights[i] * weight;
        }
    }
}

double tn_sample_read(const tn_sample *sample, const tn_tensor *image, int64_t offset) {
    double sum = 0;
    for (int i = 0; i < sample->count; i++)
        sum += sample->weights[i] *
               tn_load_double(image->dtype, image->data, offset + sample->offsets[i]);
    return sum;
}
