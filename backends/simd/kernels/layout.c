/* Transpose, slice and expand: strided copies, of any dtype. */
#include "ops/layout/layout.h"

#include "backends/simd/algorithms/walk.h"
#include "backends/simd/kernels/kernels.h"

#include <string.h>

enum { TRANSPOSE, SLICE, EXPAND };

typedef struct copy_plan {
    int64_t offset;
    simd_walk walk;
} copy_plan;

static tenon_status prepare_copy(tn_launch *launch) {
    static tn_strided (*const measure[])(const tn_call *) = {[TRANSPOSE] = tn_transpose_measure,
                                                             [SLICE] = tn_slice_measure,
                                                             [EXPAND] = tn_expand_measure};
    const tn_strided source = measure[launch->kernel->variant](&launch->call);
    const int64_t *strides = source.strides;
    *(copy_plan *)launch->plan =
        (copy_plan){source.offset, simd_walk_strided(&launch->call.outputs[0], &strides, 1)};
    return TENON_OK;
}

/* Inlined with a constant size, the copy becomes a plain move. */
static inline void copy_spaced(char *to, const char *from, int64_t step, size_t count,
                               size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + (int64_t)i * step * (int64_t)size, size);
}

static void copy_row(char *to, const char *from, int64_t step, size_t count, size_t size) {
    if (step == 1)
        memcpy(to, from, count * size);
    else if (size == 1)
        copy_spaced(to, from, step, count, 1);
    else if (size == 2)
        copy_spaced(to, from, step, count, 2);
    else if (size == 4)
        copy_spaced(to, from, step, count, 4);
    else
        copy_spaced(to, from, step, count, 8);
}

static void copy_block(const void *argument, const simd_walk_block *block) {
    const tn_launch *launch = argument;
    const tn_call *call = &launch->call;
    const int64_t size = (int64_t)tn_dtype_size(call->inputs[0].dtype);
    const int64_t step = block->walk->strides[0][SIMD_WALK_COLUMN];
    const int64_t row_step = block->walk->strides[0][SIMD_WALK_ROW];
    const int64_t first = ((const copy_plan *)launch->plan)->offset + block->inputs[0];
    const char *from = (const char *)call->inputs[0].data + first * size;
    char *to = (char *)call->outputs[0].data + block->out * size;
    if (size == sizeof(float) && row_step == 1 && step > 1 && block->rows > 1) {
        const simd_matrix in = {(const float *)from, block->columns, block->rows, (size_t)step};
        simd_isa()->transpose(in, (float *)to, block->columns);
        return;
    }
    for (int64_t row = 0; row < (int64_t)block->rows; row++) {
        copy_row(to + row * (int64_t)block->columns * size, from + row * row_step * size, step,
                 block->columns, (size_t)size);
    }
}

static tenon_status run_copy(tn_launch *launch) {
    simd_walk_run(&((const copy_plan *)launch->plan)->walk, launch->threads, copy_block, launch);
    return TENON_OK;
}

#define COPY(name, kind)                                                                           \
    {.op = (name),                                                                                 \
     .variant = (kind),                                                                            \
     .plan_bytes = sizeof(copy_plan),                                                              \
     .prepare = prepare_copy,                                                                      \
     .run = run_copy}

const tn_kernel simd_layout_kernels[] = {
    COPY("transpose", TRANSPOSE),
    COPY("slice", SLICE),
    COPY("expand", EXPAND),
    {0},
};
