/* Sampling on grids and in regions. The family's resize is in resize.c. */
#include "backends/reference/move.h"
#include "backends/reference/sample.h"

#include <math.h>

/* A grid's coordinates run from -1 to 1, and name the last axis first. */
static tn_sample sample_grid(const tn_call *call, int64_t point) {
    const tn_tensor *x = &call->inputs[0], *grid = &call->inputs[1];
    bool corners = call->attrs[TN_GRID_ALIGN_CORNERS].i;
    tn_outside outside = (tn_outside)call->attrs[TN_GRID_PADDING_MODE].i;
    if (corners && outside == TN_OUTSIDE_MIRROR_AT_EDGE)
        outside = TN_OUTSIDE_MIRROR_AT_CENTRE;
    tn_sample sample = tn_sample_start();
    for (int i = 0, axis = x->rank - 1; axis >= 2; i++, axis--) {
        double share = (tn_load_double(grid->dtype, grid->data, point * (x->rank - 2) + i) + 1) / 2;
        double size = (double)x->dims[axis], at = corners ? share * (size - 1) : share * size - 0.5;
        tn_sample_axis(&sample, (tn_interpolation)call->attrs[TN_GRID_MODE].i, outside, at,
                       x->dims[axis], tn_dims_product(x, axis + 1, x->rank));
    }
    return sample;
}

static tenon_status run_grid_sample(tn_launch *launch) {
    const tn_tensor *x = launch->call.inputs, *out = launch->call.outputs;
    int64_t places = tn_dims_product(x, 2, x->rank), points = tn_dims_product(out, 2, out->rank);
    for (int64_t batch = 0; batch < x->dims[0]; batch++) {
        for (int64_t point = 0; point < points; point++) {
            tn_sample sample = sample_grid(&launch->call, batch * points + point);
            for (int64_t plane = batch * x->dims[1]; plane < (batch + 1) * x->dims[1]; plane++)
                tn_store_double(out->dtype, out->data, plane * points + point,
                                tn_sample_read(&sample, x, plane * places));
        }
    }
    return TENON_OK;
}

/* From -1 to 1. */
static double grid_place(const tn_call *call, int64_t index, int64_t size) {
    return !call->attrs[TN_AFFINE_ALIGN_CORNERS].i ? (double)(2 * index + 1) / (double)size - 1
           : index                                 ? (double)(2 * index) / (double)(size - 1) - 1
                                                   : -1;
}

/* Fills in some points of every line along the last spatial axis. */
static void transform_places(const tn_call *call, int64_t first, int count, const double *places) {
    const tn_tensor *out = call->outputs;
    const int spatial = out->rank - 2;
    for (int64_t line = 0; line < tn_dims_product(out, 0, spatial); line++) {
        double across[4], row[4], values[TN_RUN_LENGTH];
        int64_t rest = line; /* ends as the batch */
        for (int i = 1; i < spatial; rest /= out->dims[spatial - i++])
            across[i] = grid_place(call, rest % out->dims[spatial - i], out->dims[spatial - i]);
        for (int i = 0; i < spatial; i++) {
            tn_load_doubles(call->inputs, (rest * spatial + i) * (spatial + 1), 1, spatial + 1,
                            row);
            double shift = row[spatial];
            for (int k = 1; k < spatial; k++)
                shift += row[k] * across[k];
            for (int k = 0; k < count; k++)
                values[k] = row[0] * places[k] + shift;
            tn_store_doubles(out, (line * out->dims[spatial] + first) * spatial + i, spatial, count,
                             values);
        }
    }
}

static tenon_status run_affine_grid(tn_launch *launch) {
    const tn_tensor *out = launch->call.outputs;
    const int64_t width = out->dims[out->rank - 2];
    for (int64_t first = 0; first < width; first += TN_RUN_LENGTH) {
        double places[TN_RUN_LENGTH];
        const int count = tn_run_length(first, width);
        for (int i = 0; i < count; i++)
            places[i] = grid_place(&launch->call, first + i, width);
        transform_places(&launch->call, first, count, places);
    }
    return TENON_OK;
}

/* One axis of a region: it is cut into bins, and each bin is sampled at even intervals. */
typedef struct region_axis {
    double start, bin;
    int64_t samples, size, stride;
} region_axis;

enum { MOST_SAMPLES = 4096 };

/* `axis` is 2 for the height and 3 for the width. A region is x1, y1, x2, y2. */
static tenon_status measure_region(const tn_call *call, int64_t roi, int axis, region_axis *along) {
    const tn_attr *attrs = call->attrs;
    const tn_tensor *x = call->inputs;
    bool shifted = !attrs[TN_ROI_OUTPUT_HALF_PIXEL].i;
    double ends[2], scale = attrs[TN_ROI_SPATIAL_SCALE].f;
    tn_load_doubles(&call->inputs[1], 4 * roi + 3 - axis, 2, 2, ends);
    double length = (ends[1] - ends[0]) * scale;
    double bin = (!shifted && length < 1 ? 1 : length) / (double)call->outputs->dims[axis];
    int64_t ratio = attrs[TN_ROI_SAMPLING_RATIO].i;
    double samples = ratio > 0 ? (double)ratio : ceil((float)bin);
    if (!(samples <= MOST_SAMPLES))
        return tn_invalid("region %" PRId64
                          " is not finite, or needs more than %d samples across a bin",
                          roi, MOST_SAMPLES);
    *along = (region_axis){.start = ends[0] * scale - (shifted ? 0.5 : 0),
                           .bin = bin,
                           .samples = samples > 0 ? (int64_t)samples : 0,
                           .size = x->dims[axis],
                           .stride = axis == 2 ? x->dims[3] : 1};
    return TENON_OK;
}

static double sample_place(const region_axis *along, int64_t bin, int64_t index) {
    return along->start +
           along->bin * ((double)bin + ((double)index + 0.5) / (double)along->samples);
}

/* Within a pixel of the image, a sample takes the border's value; further out it is zero. */
static bool is_outside(const region_axis *along, int64_t bin, int64_t index) {
    double at = sample_place(along, bin, index);
    return at < -1 || at > (double)along->size;
}

typedef struct index_range {
    int64_t begin, end;
} index_range;

/* Only these are visited, so that a region far larger than the image costs no more than it. */
static index_range samples_inside(const region_axis *along, int64_t bin) {
    index_range inside = {0, along->samples};
    while (inside.begin < inside.end && is_outside(along, bin, inside.begin))
        inside.begin++;
    while (inside.begin < inside.end && is_outside(along, bin, inside.end - 1))
        inside.end--;
    return inside;
}

static void sample_region(tn_sample *sample, const region_axis *along, int64_t bin, int64_t index) {
    double size = (double)along->size, at = sample_place(along, bin, index);
    tn_sample_axis(sample, TN_INTERPOLATE_LINEAR, TN_OUTSIDE_BORDER, fmin(fmax(at, 0), size - 1),
                   along->size, along->stride);
}

/* ONNX's max mode compares the weighted corners of a sample, not their sum. */
static double largest_corner(const tn_sample *sample, const tn_tensor *x, int64_t offset) {
    double largest = sample->count ? -INFINITY : 0;
    for (int i = 0; i < sample->count; i++)
        largest = fmax(largest, sample->weights[i] *
                                    tn_load_double(x->dtype, x->data, offset + sample->offsets[i]));
    return largest;
}

/* Pools one bin of every channel into `pooled`. */
static void pool_bin(const tn_call *call, const region_axis axes[2], int64_t batch, int64_t bin,
                     double *pooled) {
    const tn_tensor *x = call->inputs;
    int64_t channels = x->dims[1], columns = call->outputs->dims[3];
    int64_t count = axes[0].samples * axes[1].samples;
    index_range down = samples_inside(&axes[0], bin / columns);
    index_range across = samples_inside(&axes[1], bin % columns);
    int64_t width = across.end - across.begin, inside = (down.end - down.begin) * width;
    for (int64_t channel = 0; channel < channels; channel++)
        pooled[channel] = call->attrs[TN_ROI_MAX].i && count && inside == count ? -INFINITY : 0;
    for (int64_t i = 0; i < inside; i++) {
        tn_sample sample = tn_sample_start();
        sample_region(&sample, &axes[0], bin / columns, down.begin + i / width);
        sample_region(&sample, &axes[1], bin % columns, across.begin + i % width);
        for (int64_t channel = 0; channel < channels; channel++) {
            int64_t offset = (batch * channels + channel) * x->dims[2] * x->dims[3];
            if (call->attrs[TN_ROI_MAX].i)
                pooled[channel] = fmax(pooled[channel], largest_corner(&sample, x, offset));
            else
                pooled[channel] += tn_sample_read(&sample, x, offset) / (double)count;
        }
    }
}

static tenon_status prepare_regions(tn_launch *launch) {
    launch->scratch_bytes = 2 * (size_t)launch->call.outputs->dims[1] * sizeof(double);
    return TENON_OK;
}

static tenon_status run_roi_align(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *out = call->outputs;
    int64_t channels = out->dims[1], bins = out->dims[2] * out->dims[3], batch;
    for (int64_t roi = 0; roi < out->dims[0]; roi++) {
        region_axis axes[2];
        TN_TRY(tn_load_index(&call->inputs[2], roi, call->inputs[0].dims[0], &batch));
        TN_TRY(measure_region(call, roi, 2, &axes[0]));
        TN_TRY(measure_region(call, roi, 3, &axes[1]));
        for (int64_t bin = 0; bin < bins; bin++) {
            pool_bin(call, axes, batch, bin, launch->scratch);
            tn_store_doubles(out, roi * channels * bins + bin, bins, channels, launch->scratch);
        }
    }
    return TENON_OK;
}

/* In float32, as in the frameworks that define the op: the rounding decides who gets an edge. */
static index_range pixels_of_bin(const tn_call *call, const double *region, int axis, int64_t bin) {
    const double *ends = region + (axis == 2 ? 2 : 1);
    float scale = (float)call->attrs[TN_ROI_POOL_SCALE].f;
    float first = roundf((float)ends[0] * scale), last = roundf((float)ends[2] * scale);
    float step = fmaxf(last - first + 1, 1) / (float)call->outputs->dims[axis];
    double begin = first + floorf((float)bin * step), end = first + ceilf((float)(bin + 1) * step);
    double size = (double)call->inputs->dims[axis];
    return (index_range){(int64_t)fmin(fmax(begin, 0), size), (int64_t)fmin(fmax(end, 0), size)};
}

/* The channels are the inner loop, since a bin is only a few pixels wide. */
static void largest_pixels(const tn_tensor *x, int64_t image, index_range rows, index_range columns,
                           double *largest) {
    const int64_t channels = x->dims[1], plane = x->dims[2] * x->dims[3];
    double *pixel = largest + channels;
    for (int64_t channel = 0; channel < channels; channel++)
        largest[channel] = rows.begin < rows.end && columns.begin < columns.end ? -INFINITY : 0;
    for (int64_t row = rows.begin; row < rows.end; row++) {
        for (int64_t column = columns.begin; column < columns.end; column++) {
            tn_load_doubles(x, image * channels * plane + row * x->dims[3] + column, plane,
                            channels, pixel);
            for (int64_t i = 0; i < channels; i++)
                largest[i] = tn_larger(largest[i], pixel[i]);
        }
    }
}

static tenon_status run_max_roi_pool(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = call->inputs, *out = call->outputs;
    int64_t channels = out->dims[1], bins = out->dims[2] * out->dims[3];
    for (int64_t roi = 0; roi < out->dims[0]; roi++) {
        double region[5];
        tn_load_doubles(&call->inputs[1], roi * TN_COUNT_OF(region), 1, TN_COUNT_OF(region),
                        region);
        if (!(region[0] >= 0 && region[0] < (double)x->dims[0]))
            return tn_invalid("a region is in image %.0f, which is out of range", floor(region[0]));
        for (int64_t bin = 0; bin < bins; bin++) {
            index_range rows = pixels_of_bin(call, region, 2, bin / out->dims[3]);
            index_range columns = pixels_of_bin(call, region, 3, bin % out->dims[3]);
            largest_pixels(x, (int64_t)region[0], rows, columns, launch->scratch);
            tn_store_doubles(out, roi * channels * bins + bin, bins, channels, launch->scratch);
        }
    }
    return TENON_OK;
}

const tn_kernel tn_reference_image[] = {
    {.op = "grid_sample", .run = run_grid_sample},
    {.op = "affine_grid", .run = run_affine_grid},
    {.op = "roi_align", .prepare = prepare_regions, .run = run_roi_align},
    {.op = "max_roi_pool", .prepare = prepare_regions, .run = run_max_roi_pool},
    {0},
};
