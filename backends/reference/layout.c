#include "ops/layout/layout.h"
#include "backends/reference/move.h"
#include "ops/shapes.h"

/* A constant `size` lets the compiler turn each copy into one move. */
static inline void gather_run(char *to, const char *from, int64_t step, int length, int64_t size) {
    for (int i = 0; i < length; i++)
        memcpy(to + i * size, from + i * step * size, (size_t)size);
}

static tenon_status copy_strided(const tn_call *call, tn_strided source) {
    const tn_tensor *x = &call->inputs[0], *out = &call->outputs[0];
    int64_t size = (int64_t)tn_dtype_size(x->dtype);
    tn_walk walk = tn_walk_over(out);
    tn_walk_follow(&walk, source.offset, source.strides);
    while (tn_walk_next(&walk)) {
        char *to = (char *)out->data + walk.position * size;
        const char *from = (const char *)x->data + walk.offset[0] * size;
        if (walk.step[0] == 1)
            memcpy(to, from, (size_t)(walk.length * size));
        else if (size == 4)
            gather_run(to, from, walk.step[0], walk.length, 4);
        else
            gather_run(to, from, walk.step[0], walk.length, size);
    }
    return TENON_OK;
}

static tenon_status run_transpose(tn_launch *launch) {
    return copy_strided(&launch->call, tn_transpose_measure(&launch->call));
}

static tenon_status run_slice(tn_launch *launch) {
    return copy_strided(&launch->call, tn_slice_measure(&launch->call));
}

static tenon_status run_expand(tn_launch *launch) {
    return copy_strided(&launch->call, tn_expand_measure(&launch->call));
}

/* Copies between a tensor and its parts along an axis. */
static void move_parts(const tn_tensor *whole, const tn_tensor *parts, int count,
                       int64_t given_axis, bool joining) {
    int axis = tn_axis(given_axis, whole->rank);
    int64_t rows = tn_dims_product(whole, 0, axis), start = 0;
    int64_t whole_width = tn_dims_product(whole, axis, whole->rank);
    for (int i = 0; i < count; i++) {
        int64_t width = tn_dims_product(&parts[i], axis, whole->rank);
        for (int64_t row = 0; row < rows; row++) {
            if (joining)
                tn_move(whole, row * whole_width + start, &parts[i], row * width, width);
            else
                tn_move(&parts[i], row * width, whole, row * whole_width + start, width);
        }
        start += width;
    }
}

static tenon_status run_concat(tn_launch *launch) {
    const tn_call *call = &launch->call;
    move_parts(call->outputs, call->inputs, call->input_count, call->attrs[TN_CONCAT_AXIS].i, true);
    return TENON_OK;
}

static tenon_status run_split(tn_launch *launch) {
    const tn_call *call = &launch->call;
    move_parts(call->inputs, call->outputs, call->output_count, call->attrs[TN_SPLIT_AXIS].i,
               false);
    return TENON_OK;
}

typedef struct padder {
    tn_padding padding;
    const tn_tensor *x, *value, *out;
    int64_t x_strides[TN_MAX_RANK], out_strides[TN_MAX_RANK];
    int whole_from; /* this axis and those after it are copied as they are */
} padder;

static void pad_block(const padder *work, int axis, int64_t to, int64_t from) {
    const tn_padding *padding = &work->padding;
    int64_t width = work->out_strides[axis], size = work->out->dims[axis];
    for (int64_t index = 0, run = 1; index < size; index += run, run = 1) {
        int64_t source = tn_padding_source(padding, axis, index), at = to + index * width;
        if (source < 0) {
            tn_fill(work->out, at, width, work->value);
        } else if (axis + 1 < work->whole_from) {
            pad_block(work, axis + 1, at, from + source * work->x_strides[axis]);
        } else {
            int64_t kept = padding->kept[axis];
            bool in_order = padding->mode == TN_PAD_WRAP || index == padding->before[axis];
            if (in_order && source == padding->first[axis] && kept <= size - index)
                run = kept;
            tn_move(work->out, at, work->x, from + source * width, run * width);
        }
    }
}

static tenon_status copy_padded(const tn_call *call, tn_padding padding) {
    const tn_tensor *x = call->inputs, *out = call->outputs;
    padder work = {.padding = padding, .x = x, .value = tn_optional_input(call, 2), .out = out};
    tn_dense_strides(x, work.x_strides);
    tn_dense_strides(out, work.out_strides);
    for (int axis = 0; axis < x->rank; axis++)
        if (padding.kept[axis] != x->dims[axis] || out->dims[axis] != x->dims[axis])
            work.whole_from = axis + 1;
    if (work.whole_from)
        pad_block(&work, 0, 0, 0);
    else
        tn_move(out, 0, x, 0, tn_element_count(x));
    return TENON_OK;
}

static tenon_status run_pad(tn_launch *launch) {
    return copy_padded(&launch->call, tn_pad_measure(&launch->call));
}

static tenon_status run_tile(tn_launch *launch) {
    return copy_padded(&launch->call, tn_tile_measure(&launch->call));
}

const tn_kernel tn_reference_layout[] = {
    {.op = "transpose", .unaligned_inputs = TN_EVERY_INPUT, .run = run_transpose},
    {.op = "slice", .unaligned_inputs = TN_EVERY_INPUT, .run = run_slice},
    {.op = "expand", .unaligned_inputs = TN_EVERY_INPUT, .run = run_expand},
    {.op = "concat", .unaligned_inputs = TN_EVERY_INPUT, .run = run_concat},
    {.op = "split", .unaligned_inputs = TN_EVERY_INPUT, .run = run_split},
    {.op = "pad", .unaligned_inputs = TN_EVERY_INPUT, .run = run_pad},
    {.op = "tile", .unaligned_inputs = TN_EVERY_INPUT, .run = run_tile},
    {0},
};
