/* transpose, slice and expand, which read their input with strides. */
#include "backends/simd/algorithms/walk.h"
#include "backends/simd/kernels/kernels.h"
#include "ops/layout/layout.h"

#include <string.h>

typedef struct strided_plan {
    simd_walk walk;
    int64_t offset;
} strided_plan;

static tenon_status prepare_strided(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_strided source = call->op == &tn_op_transpose ? tn_transpose_measure(call)
                              : call->op == &tn_op_slice   ? tn_slice_measure(call)
                                                           : tn_expand_measure(call);
    const int64_t *strides = source.strides;
    *(strided_plan *)launch->plan =
        (strided_plan){simd_walk_strided(&call->outputs[0], &strides, 1), source.offset};
    return TENON_OK;
}

static void copy_row(const float *from, int64_t step, size_t count, float *to) {
    if (step == 1) {
        memcpy(to, from, count * sizeof(float));
    } else if (step == 0) {
        const float repeated = *from;
        for (size_t i = 0; i < count; i++)
            to[i] = repeated;
    } else {
        for (size_t i = 0; i < count; i++)
            to[i] = from[(int64_t)i * step];
    }
}

static void copy_block(const void *argument, const simd_walk_block *block) {
    const tn_launch *launch = argument;
    const strided_plan *plan = launch->plan;
    const int64_t step = block->walk->strides[0][SIMD_WALK_COLUMN];
    const int64_t row_step = block->walk->strides[0][SIMD_WALK_ROW];
    const float *from = simd_input(&launch->call, 0) + (plan->offset + block->inputs[0]);
    float *to = (float *)launch->call.outputs[0].data + block->out;
    if (row_step == 1 && step > 1 && block->rows > 1) {
        simd_isa()->transpose((simd_matrix){from, block->columns, block->rows, (size_t)step}, to,
                              block->columns);
        return;
    }
    for (size_t row = 0; row < block->rows; row++)
        copy_row(from + (int64_t)row * row_step, step, block->columns, to + row * block->columns);
}

static tenon_status run_strided(tn_launch *launch) {
    const strided_plan *plan = launch->plan;
    simd_walk_run(&plan->walk, launch->threads, copy_block, launch);
    return TENON_OK;
}

static void copy_byte_block(const void *argument, const simd_walk_block *block) {
    const tn_launch *launch = argument;
    const int64_t *steps = block->walk->strides[0], step = steps[SIMD_WALK_COLUMN];
    const size_t columns = block->columns;
    const uint8_t *from = (const uint8_t *)launch->call.inputs->data + block->inputs[0];
    uint8_t *to = (uint8_t *)launch->call.outputs->data + block->out;
    for (size_t row = 0; row < block->rows; row++, to += columns) {
        const uint8_t *line = from + (int64_t)row * steps[SIMD_WALK_ROW];
        if (step == 1)
            memcpy(to, line, columns);
        for (size_t i = 0; step != 1 && i < columns; i++)
            to[i] = line[(int64_t)i * step];
    }
}

static tenon_status run_byte_transpose(tn_launch *launch) {
    const strided_plan *plan = launch->plan;
    simd_walk_run(&plan->walk, launch->threads, copy_byte_block, launch);
    return TENON_OK;
}

#define STRIDED(name)                                                                              \
    {.op = (name),                                                                                 \
     .dtypes = TN_FLOAT32_ONLY,                                                                    \
     .plan_bytes = sizeof(strided_plan),                                                           \
     .prepare = prepare_strided,                                                                   \
     .run = run_strided}

const tn_kernel simd_transpose_kernels[] = {
    STRIDED("transpose"),
    STRIDED("slice"),
    STRIDED("expand"),
    {.op = "transpose",
     .dtypes = TN_DTYPE_BIT(TENON_INT8) | TN_DTYPE_BIT(TENON_UINT8),
     .plan_bytes = sizeof(strided_plan),
     .prepare = prepare_strided,
     .run = run_byte_transpose},
    {0},
};
