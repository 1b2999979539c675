/* Direct convolution, and the choice between the methods. */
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
static size_t direct_scratch_size(const simd_conv_shape *shape, int threads) {
    (void)threads;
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

static void direct_run(const simd_conv *conv, int threads) {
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

const simd_conv_method simd_conv_direct = {
    "direct", direct_packed_size, direct_pack, direct_scratch_size, direct_run, {1, 1}};

static bool suits_winograd(const simd_axis *axis) {
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

/* The time for each pair of an input and an output channel, in multiply-adds. On a small image
 * the weights take longer to fetch than to use, and larger tiles have more of them. */
static double estimate(const simd_conv_shape *shape, simd_tile_size tile) {
    enum {
        TRANSFORM_COST = 16, /* of moving a value into the planes, or out of them */
        /* Where an image's size is not known, guess that channels double as its sides halve. */
        SIDE_TIMES_CHANNELS = 3584,
    };
    const size_t guess = simd_divide_up(SIDE_TIMES_CHANNELS, shape->in_channels);
    const double tiles =
        (double)simd_max(shape->images, 1) *
        (double)simd_divide_up(shape->y.output ? shape->y.output : guess, tile.height) *
        (double)simd_divide_up(shape->x.output ? shape->x.output : guess, tile.width);
    const double transforms = tile.width == 1 ? 0.0
                                              : TRANSFORM_COST / (double)shape->in_channels +
                                                    TRANSFORM_COST / (double)shape->out_channels;
    const double fetch = simd_memory_cost();
    const double weights = (double)((tile.height + 2) * (tile.width + 2));
    /* Fetching overlaps with multiplying, though never wholly. */
    return weights * ((tiles > fetch ? tiles : fetch) + 0.25 * fetch + tiles * transforms);
}

const simd_conv_method *simd_choose_conv_method(const simd_conv_shape *shape) {
    if (shape->groups > 1 && shape->groups == shape->in_channels &&
        shape->groups == shape->out_channels) {
        return &simd_conv_depthwise;
    }
    if (shape->groups > 1 || !suits_winograd(&shape->y) || !suits_winograd(&shape->x) ||
        shape->in_channels < SIMD_MAX_LANES || shape->out_channels < SIMD_MAX_LANES) {
        return &simd_conv_direct;
    }
    const simd_conv_method *best = &simd_conv_direct;
    for (int i = 0; i < SIMD_WINOGRAD_METHODS; i++)
        if (estimate(shape, simd_conv_winograd[i].tile) < estimate(shape, best->tile))
            best = &simd_conv_winograd[i];
    return best;
}
