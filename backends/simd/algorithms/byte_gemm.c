#include "backends/simd/algorithms/byte_gemm.h"

#include "backends/simd/algorithms/work.h"

#include <string.h>

enum {
    BLOCK_BYTES = 256 << 10, /* of rows, which stay in the second-level cache */
    MOST_BLOCK_ROWS = 16 * SIMD_TILE_ROWS,
    BYTE_SPEEDUP = 4,
    OVERREAD = SIMD_MAX_LANES * sizeof(int32_t),
    X = TN_WINDOW_AXES - 1,
};

simd_byte_format simd_format_of(const tn_tensor parameters[2]) {
    const uint8_t flip = simd_flip_to_unsigned(parameters[1].dtype);
    return (simd_byte_format){(float)tn_load_double(parameters[0].dtype, parameters[0].data, 0),
                              *(const uint8_t *)parameters[1].data ^ flip, flip};
}

tn_window simd_matrix_window(size_t rows, size_t depth) {
    tn_window window = {.batches = (int64_t)rows, .in_channels = (int64_t)depth};
    for (int axis = 0; axis < TN_WINDOW_AXES; axis++)
        window.in[axis] = window.out[axis] = window.kernel[axis] = window.stride[axis] =
            window.dilation[axis] = 1;
    return window;
}

typedef struct job {
    const simd_byte_gemm *gemm;
    size_t rows, steps, block_rows, panels;
    /* The image that the windows are read from. */
    bool is_copied;
    uint8_t row_offset;
    size_t value_bytes, sizes[TN_WINDOW_AXES], strides[TN_WINDOW_AXES], image_bytes;
    const uint8_t *image;
    size_t *offsets;
} job;

static job plan_job(const simd_byte_gemm *gemm) {
    const simd_byte_weights *weights = gemm->weights;
    const simd_byte_routines *routines = weights->routines;
    const tn_window *window = gemm->window;
    job plan = {.gemm = gemm,
                .rows = (size_t)window->batches,
                .steps = weights->segments * weights->segment_steps,
                .row_offset = weights->is_depthwise ? 0 : routines->row_offset,
                .value_bytes = sizeof(int32_t) / routines->group};
    const bool reads_past_end =
        weights->is_depthwise ? weights->columns % routines->lanes
                              : weights->has_zeros || weights->segment_values % routines->group;
    plan.is_copied = reads_past_end || plan.value_bytes > 1 || gemm->format.flip != plan.row_offset;
    for (int axis = 0; axis < TN_WINDOW_AXES; axis++) {
        const int64_t reach = (window->out[axis] - 1) * window->stride[axis] +
                              (window->kernel[axis] - 1) * window->dilation[axis] + 1;
        plan.is_copied |= window->pad_begin[axis] || reach > window->in[axis];
        plan.sizes[axis] = (size_t)reach;
        plan.rows *= (size_t)window->out[axis];
    }
    plan.image_bytes = (size_t)window->in_channels * plan.value_bytes;
    for (int axis = X; axis >= 0; axis--) {
        plan.strides[axis] = plan.image_bytes;
        plan.image_bytes = simd_times(plan.image_bytes,
                                      plan.is_copied ? plan.sizes[axis] : (size_t)window->in[axis]);
    }
    return plan;
}

static size_t offsets_bytes(const job *plan) {
    return tn_align_up(plan->steps * sizeof(size_t));
}

size_t simd_byte_gemm_scratch(const simd_byte_gemm *gemm) {
    const job plan = plan_job(gemm);
    const size_t images = plan.is_copied ? (size_t)gemm->window->batches : 0;
    return offsets_bytes(&plan) + simd_times(plan.image_bytes, images) + OVERREAD;
}

static void fill_values(const job *plan, size_t count, uint8_t *to) {
    const uint8_t padding = plan->gemm->format.zero ^ plan->row_offset;
    if (plan->value_bytes == 1)
        memset(to, padding, count);
    for (size_t i = 0; plan->value_bytes > 1 && i < count; i++)
        ((uint16_t *)to)[i] = padding;
}

static void copy_lines(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const job *plan = argument;
    const simd_byte_gemm *gemm = plan->gemm;
    const tn_window *window = gemm->window;
    const size_t channels = (size_t)window->in_channels, length = plan->sizes[X] * channels;
    const size_t source_length = (size_t)window->in[X] * channels;
    const size_t before = simd_min((size_t)window->pad_begin[X] * channels, length);
    for (size_t line = (size_t)begin; line < (size_t)end; line++) {
        const size_t plane = line / plan->sizes[1], batch = plane / plan->sizes[0];
        /* These wrap before the image. */
        const size_t z = plane % plan->sizes[0] - (size_t)window->pad_begin[0];
        const size_t y = line % plan->sizes[1] - (size_t)window->pad_begin[1];
        const bool inside = z < (size_t)window->in[0] && y < (size_t)window->in[1];
        const size_t copied = inside ? simd_min(source_length, length - before) : 0;
        const size_t source = (batch * (size_t)window->in[0] + z) * (size_t)window->in[1] + y;
        uint8_t *to = (uint8_t *)plan->image + line * plan->strides[1];
        fill_values(plan, before, to);
        if (copied)
            gemm->weights->routines->copy_values(gemm->x + source * source_length, copied,
                                                 gemm->format.flip ^ plan->row_offset,
                                                 to + before * plan->value_bytes);
        fill_values(plan, length - before - copied, to + (before + copied) * plan->value_bytes);
    }
}

static void list_offsets(const job *plan) {
    const simd_byte_weights *weights = plan->gemm->weights;
    const tn_window *window = plan->gemm->window;
    size_t *offset = plan->offsets;
    for (size_t segment = 0; segment < weights->segments; segment++) {
        size_t tap = segment * weights->adjacent_taps, start = 0;
        for (int axis = X; axis >= 0; tap /= (size_t)window->kernel[axis--])
            start += tap % (size_t)window->kernel[axis] * (size_t)window->dilation[axis] *
                     plan->strides[axis];
        for (size_t step = 0; step < weights->segment_steps; step++)
            *offset++ = start + step * sizeof(int32_t);
    }
}

static void list_rows(const job *plan, size_t first, size_t count, const uint8_t **rows) {
    const tn_window *window = plan->gemm->window;
    const size_t width = (size_t)window->out[X];
    const bool is_matrix = plan->rows == (size_t)window->batches;
    const size_t step =
        is_matrix ? plan->image_bytes : (size_t)window->stride[X] * plan->strides[X];
    for (size_t i = 0; i < count;) {
        const size_t end = is_matrix ? count : simd_min(count, i + width - (first + i) % width);
        size_t rest = first + i, start = 0;
        for (int axis = X; axis >= 0; rest /= (size_t)window->out[axis--])
            start += rest % (size_t)window->out[axis] * (size_t)window->stride[axis] *
                     plan->strides[axis];
        for (start += rest * plan->image_bytes; i < end; start += step)
            rows[i++] = plan->image + start;
    }
}

/* What a worker knows of the rows that it is multiplying. */
typedef struct block {
    size_t first, count, summed_shift;
    const uint8_t *rows[MOST_BLOCK_ROWS];
    int32_t sums[MOST_BLOCK_ROWS];
} block;

static void activate(const simd_byte_product *product) {
    const size_t rows = product->row_count, columns = product->columns;
    const simd_matrix results =
        columns == product->out_stride
            ? (simd_matrix){product->out, 1, rows * columns, 0}
            : (simd_matrix){product->out, rows, columns, product->out_stride};
    simd_isa()->map(&product->epilogue.activation, results, product->out);
}

static size_t result_bytes(const simd_byte_gemm *gemm) {
    return gemm->result ? 1 : gemm->gives_sums ? sizeof(double) : sizeof(float);
}

static void multiply_panel(const job *plan, block *rows, size_t index, size_t next) {
    const simd_byte_gemm *gemm = plan->gemm;
    const simd_byte_weights *weights = gemm->weights;
    const simd_byte_panel panel = simd_panel_at(weights, index);
    const size_t column = panel.column, start = rows->first * weights->columns + column;
    const size_t channel = weights->is_depthwise ? column : panel.group * weights->segment_values;
    const size_t shift = channel * plan->value_bytes;
    for (size_t i = 0; weights->has_zeros && shift != rows->summed_shift && i < rows->count; i++)
        rows->sums[i] =
            weights->routines->sum_row(rows->rows[i] + shift, plan->offsets, weights->segments,
                                       weights->segment_steps, weights->ones);
    rows->summed_shift = shift;
    const simd_byte_product product = {
        .rows = rows->rows,
        .row_count = rows->count,
        .shift = shift,
        .offsets = plan->offsets,
        .steps = plan->steps,
        .row_sums = weights->has_zeros ? rows->sums : NULL,
        .scale = gemm->format.scale,
        .zero = gemm->format.zero - plan->row_offset,
        .is_depthwise = weights->is_depthwise,
        .panel = panel.weights,
        .next_panel = simd_panel_at(weights, next % plan->panels).weights,
        .spills = weights->spills ? weights->spills + weights->first_spill[index] : NULL,
        .spill_count = weights->first_spill[index + 1] - weights->first_spill[index],
        .about = {weights->sums + column, weights->zeros + column, weights->scales + column},
        .columns = panel.columns,
        .epilogue = simd_epilogue_at(&gemm->epilogue, start, column),
        .result = gemm->result,
        .gives_sums = gemm->gives_sums,
        .out = (char *)gemm->out + start * result_bytes(gemm),
        .out_stride = weights->columns};
    weights->routines->multiply(&product);
    if (!gemm->result && gemm->epilogue.activation.kind != SIMD_IDENTITY)
        activate(&product);
}

static void multiply_share(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const job *plan = argument;
    const bool backward = plan->gemm->backward;
    block rows = {.first = SIZE_MAX};
    for (int64_t i = begin; i < end; i++) {
        const size_t item = (size_t)(backward ? begin + end - 1 - i : i);
        const size_t first = item / plan->panels * plan->block_rows, panel = item % plan->panels;
        if (first != rows.first) {
            rows.first = first;
            rows.count = simd_min(plan->block_rows, plan->rows - first);
            rows.summed_shift = SIZE_MAX;
            list_rows(plan, first, rows.count, rows.rows);
        }
        multiply_panel(plan, &rows, panel, panel + (backward ? plan->panels - 1 : 1));
    }
}

void simd_byte_gemm_run(const simd_byte_gemm *gemm, int threads) {
    const simd_byte_weights *weights = gemm->weights;
    job plan = plan_job(gemm);
    plan.offsets = gemm->scratch;
    plan.image = plan.is_copied ? (uint8_t *)gemm->scratch + offsets_bytes(&plan) : gemm->x;
    list_offsets(&plan);
    if (plan.is_copied)
        simd_parallel_for(threads, (size_t)gemm->window->batches * plan.sizes[0] * plan.sizes[1],
                          plan.strides[1] / sizeof(float), copy_lines, &plan);
    const size_t row_bytes = plan.steps * sizeof(int32_t);
    const size_t most_rows = simd_min(BLOCK_BYTES / row_bytes + 1, MOST_BLOCK_ROWS);
    plan.block_rows = simd_round_up(simd_block_size(plan.rows, most_rows), SIMD_TILE_ROWS);
    plan.panels = simd_count_panels(weights);
    const double work = ((double)plan.rows + simd_memory_cost()) * (double)row_bytes *
                        (double)weights->columns / BYTE_SPEEDUP;
    const size_t items = simd_divide_up(plan.rows, plan.block_rows) * plan.panels;
    tn_parallel_for(simd_threads_for(threads, work, SIMD_THREAD_PRODUCTS), (int64_t)items, 1,
                    multiply_share, &plan);
}
