/* Depthwise convolution and max pooling, shared among threads by rows of the output. */
#include "backends/simd/algorithms/convolution.h"

typedef struct slide_job {
    const simd_conv *conv;
    void (*slide)(const simd_window_row *row);
} slide_job;

static void slide_rows(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const slide_job *job = argument;
    const simd_conv *conv = job->conv;
    const simd_conv_shape *shape = &conv->shape;
    simd_window_row row = {
        .y = shape->y, .x = shape->x, .channels = shape->in_channels, .weights = conv->packed};
    for (size_t line = (size_t)begin; line < (size_t)end; line++) {
        const size_t image = line / shape->y.output;
        const size_t offset = line * shape->x.output * row.channels;
        row.row = line % shape->y.output;
        row.image = conv->input + image * shape->y.input * shape->x.input * row.channels;
        row.epilogue = simd_epilogue_at(&conv->epilogue, offset, 0);
        row.out = conv->out + offset;
        job->slide(&row);
    }
}

static void slide(slide_job job, int threads) {
    const simd_conv_shape *shape = &job.conv->shape;
    simd_parallel_for(threads, shape->images * shape->y.output,
                      shape->x.output * shape->in_channels * 2, slide_rows, &job);
}

void simd_max_pool(const simd_conv *pool, int threads) {
    slide((slide_job){pool, simd_isa()->max_pool}, threads);
}

static size_t depthwise_packed_size(const simd_conv_shape *shape) {
    return shape->y.kernel * shape->x.kernel * shape->in_channels;
}

static void depthwise_pack(const simd_conv_shape *shape, const void *filters, float *packed,
                           int threads) {
    (void)threads;
    const size_t taps = shape->y.kernel * shape->x.kernel;
    simd_isa()->transpose((simd_matrix){filters, shape->in_channels, taps, taps}, packed,
                          shape->in_channels);
}

static size_t depthwise_scratch_size(const simd_conv_shape *shape, int threads) {
    (void)shape;
    (void)threads;
    return 0;
}

static void depthwise_run(const simd_conv *conv, int threads) {
    slide((slide_job){conv, simd_isa()->depthwise}, threads);
}

const simd_conv_method simd_conv_depthwise = {"depthwise",    depthwise_packed_size,
                                              depthwise_pack, depthwise_scratch_size,
                                              depthwise_run,  {1, 1}};
