/* Direct convolution: a product whose rows are the windows. */
#include "backends/simd/algorithms/convolution.h"

#include "backends/simd/algorithms/gemm.h"

#include <string.h>

static size_t filter_size(const simd_conv_shape *shape) {
    return shape->in_channels / shape->groups * shape->y.kernel * shape->x.kernel;
}

static size_t group_packed_size(const simd_conv_shape *shape) {
    return simd_packed_size(filter_size(shape), shape->out_channels / shape->groups);
}

static size_t direct_packed_size(const simd_conv_shape *shape) {
    return simd_times(shape->groups, group_packed_size(shape));
}

static void direct_pack(const simd_conv_shape *shape, const void *filters, float *packed,
                        int threads) {
    const size_t depth = filter_size(shape);
    const size_t columns = shape->out_channels / shape->groups;
    for (size_t group = 0; group < shape->groups; group++) {
        const simd_right right = {(const char *)filters + group * columns * depth * sizeof(float),
                                  depth, columns, depth, shape->y.kernel * shape->x.kernel};
        simd_pack(&right, packed + group * group_packed_size(shape), threads);
    }
}

/* How much of the padded image the windows cover. */
static size_t reach(const simd_axis *axis) {
    return (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

static bool is_padded(const simd_conv_shape *shape) {
    return shape->y.pad || shape->x.pad || reach(&shape->y) > shape->y.input ||
           reach(&shape->x) > shape->x.input;
}

/* A copy of the input inside its border of zeros gives all windows the same offsets. */
static size_t padded_size(const simd_conv_shape *shape) {
    const size_t pixels = simd_times(reach(&shape->y), reach(&shape->x));
    return is_padded(shape) ? simd_times(simd_times(shape->images, pixels), shape->in_channels) : 0;
}

static void pad_lines(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const simd_conv *conv = argument;
    const simd_conv_shape *shape = &conv->shape;
    const size_t channels = shape->in_channels;
    const size_t height = reach(&shape->y);
    const size_t length = reach(&shape->x) * channels;
    const size_t before = simd_min(shape->x.pad * channels, length);
    for (size_t line = (size_t)begin; line < (size_t)end; line++) {
        const size_t y = line % height - shape->y.pad; /* wraps above the image */
        const size_t copied =
            y < shape->y.input ? simd_min(shape->x.input * channels, length - before) : 0;
        float *to = conv->scratch + line * length;
        memset(to, 0, before * sizeof(float));
        if (copied) {
            const size_t pixel = (line / height * shape->y.input + y) * shape->x.input;
            memcpy(to + before, conv->input + pixel * channels, copied * sizeof(float));
        }
        memset(to + before + copied, 0, (length - before - copied) * sizeof(float));
    }
}

static simd_left windows_of(const simd_conv *conv) {
    const simd_conv_shape *shape = &conv->shape;
    const bool padded = is_padded(shape);
    const size_t pixel = shape->in_channels;
    const size_t line = (padded ? reach(&shape->x) : shape->x.input) * pixel;
    const size_t image = (padded ? reach(&shape->y) : shape->y.input) * line;
    simd_left left = {.data = padded ? conv->scratch : conv->input,
                      .images = {shape->images, image},
                      .y = {shape->y.output, shape->y.stride * line},
                      .x = {shape->x.output, shape->x.stride * pixel},
                      .taps_y = {shape->y.kernel, shape->y.dilation * line},
                      .taps_x = {shape->x.kernel, shape->x.dilation * pixel},
                      .depth = shape->in_channels / shape->groups};
    /* Taps that lie side by side make one long segment, which matters with few channels. */
    if (left.taps_x.stride == left.depth) {
        left.depth *= left.taps_x.count;
        left.taps_x.count = 1;
    }
    return left;
}

static void convolve_group(const simd_conv *conv, size_t group, int threads) {
    const simd_conv_shape *shape = &conv->shape;
    const size_t columns = shape->out_channels / shape->groups;
    simd_gemm gemm = {.left = windows_of(conv),
                      .packed = conv->packed + group * group_packed_size(shape),
                      .columns = columns,
                      .epilogue =
                          simd_epilogue_at(&conv->epilogue, group * columns, group * columns),
                      .out = conv->out + group * columns,
                      .out_stride = shape->out_channels};
    gemm.left.data += group * (shape->in_channels / shape->groups);
    simd_gemm_run(&gemm, threads);
}

static void convolve_groups(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (size_t group = (size_t)begin; group < (size_t)end; group++)
        convolve_group(argument, group, 1);
}

static void convolve_whole(const simd_conv *conv, int threads) {
    const simd_conv_shape *shape = &conv->shape;
    if (is_padded(shape)) {
        simd_parallel_for(threads, shape->images * reach(&shape->y),
                          reach(&shape->x) * shape->in_channels, pad_lines, (void *)conv);
    }
    if (shape->groups >= 2 * (size_t)threads) {
        const size_t pixels = shape->images * shape->y.output * shape->x.output;
        const double work = (double)pixels * (double)direct_packed_size(shape);
        tn_parallel_for(simd_threads_for(threads, work, SIMD_THREAD_PRODUCTS),
                        (int64_t)shape->groups, 1, convolve_groups, (void *)conv);
        return;
    }
    for (size_t group = 0; group < shape->groups; group++)
        convolve_group(conv, group, threads);
}

/* A large image that has to be padded, or read once for each group, goes through in bands of output
 * lines whose input stays in the cache. Returns their height, or 0 to take the images whole. */
static size_t band_height(const simd_conv_shape *shape, int threads) {
    enum { BAND_FLOATS = 3 << 14, LEAST_PIXELS = 192 };
    if (!is_padded(shape) && shape->groups == 1)
        return 0;
    const size_t line =
        simd_times(simd_times(shape->y.stride, reach(&shape->x)), shape->in_channels);
    const size_t height =
        simd_max(simd_divide_up(LEAST_PIXELS, shape->x.output), BAND_FLOATS / line);
    const bool enough = shape->images * shape->y.output >= height * (size_t)threads;
    return enough && shape->y.output > height ? height : 0;
}

/* In whole cache lines, and enough for a band at the top of the image or anywhere below. */
static size_t band_scratch_size(const simd_conv_shape *shape, size_t height) {
    simd_conv_shape band = *shape;
    band.images = 1;
    band.y.output = height;
    band.y.pad = is_padded(shape);
    return simd_round_up(padded_size(&band), SIMD_MAX_LANES);
}

/* The convolution that makes `height` lines of one image, from `line` of the whole batch on. */
static simd_conv band_of(const simd_conv *conv, size_t line, size_t height) {
    const simd_conv_shape *shape = &conv->shape;
    const size_t top = line % shape->y.output * shape->y.stride;
    const size_t pad_passed = simd_min(top, shape->y.pad);
    const size_t skipped = simd_min(top - pad_passed, shape->y.input);
    const size_t first_line = line / shape->y.output * shape->y.input + skipped;
    const size_t offset = line * shape->x.output * shape->out_channels;
    simd_conv band = *conv;
    band.shape.images = 1;
    band.shape.y.input -= skipped;
    band.shape.y.output = height;
    band.shape.y.pad -= pad_passed;
    band.input = simd_advance(conv->input, first_line * shape->x.input * shape->in_channels);
    band.epilogue = simd_epilogue_at(&conv->epilogue, offset, 0);
    band.out += offset;
    return band;
}

typedef struct band_job {
    const simd_conv *conv;
    size_t height;
} band_job;

static void convolve_bands(void *argument, int64_t begin, int64_t end, int worker) {
    const band_job *job = argument;
    const simd_conv_shape *shape = &job->conv->shape;
    for (size_t line = (size_t)begin; line < (size_t)end;) {
        const size_t left = simd_min((size_t)end - line, shape->y.output - line % shape->y.output);
        simd_conv band = band_of(job->conv, line, simd_block_size(left, job->height));
        if (band.scratch)
            band.scratch += (size_t)worker * band_scratch_size(shape, job->height);
        convolve_whole(&band, 1);
        line += band.shape.y.output;
    }
}

static size_t direct_scratch_size(const simd_conv_shape *shape, int threads) {
    const size_t height = band_height(shape, threads);
    return height ? simd_times(band_scratch_size(shape, height), (size_t)threads)
                  : padded_size(shape);
}

static void direct_run(const simd_conv *conv, int threads) {
    const simd_conv_shape *shape = &conv->shape;
    band_job job = {conv, band_height(shape, threads)};
    if (job.height)
        tn_parallel_for(threads, (int64_t)(shape->images * shape->y.output), 1, convolve_bands,
                        &job);
    else
        convolve_whole(conv, threads);
}

const simd_conv_method simd_conv_direct = {
    "direct", direct_packed_size, direct_pack, direct_scratch_size, direct_run, {1, 1}};
