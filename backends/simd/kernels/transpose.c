/* Transposition. Other ops that only move data copy whole runs, which `reference` does as fast. */
#include "backends/simd/algorithms/walk.h"
#include "backends/simd/kernels/kernels.h"
#include "ops/layout/layout.h"

#include <string.h>

static tenon_status prepare_transpose(tn_launch *launch) {
    const tn_strided source = tn_transpose_measure(&launch->call);
    const int64_t *strides = source.strides;
    *(simd_walk *)launch->plan = simd_walk_strided(&launch->call.outputs[0], &strides, 1);
    return TENON_OK;
}

static void transpose_block(const void *argument, const simd_walk_block *block) {
    const tn_call *call = argument;
    const size_t step = (size_t)block->walk->strides[0][SIMD_WALK_COLUMN];
    const size_t row_step = (size_t)block->walk->strides[0][SIMD_WALK_ROW];
    const float *from = simd_input(call, 0) + block->inputs[0];
    float *to = (float *)call->outputs[0].data + block->out;
    if (row_step == 1 && block->rows > 1) {
        simd_isa()->transpose((simd_matrix){from, block->columns, block->rows, step}, to,
                              block->columns);
        return;
    }
    for (size_t row = 0; row < block->rows; row++, to += block->columns) {
        if (step == 1) {
            memcpy(to, from + row * row_step, block->columns * sizeof(float));
            continue;
        }
        for (size_t i = 0; i < block->columns; i++)
            to[i] = from[row * row_step + i * step];
    }
}

static tenon_status run_transpose(tn_launch *launch) {
    simd_walk_run(launch->plan, launch->threads, transpose_block, &launch->call);
    return TENON_OK;
}

const tn_kernel simd_transpose_kernels[] = {
    {.op = "transpose",
     .dtypes = TN_FLOAT32_ONLY,
     .plan_bytes = sizeof(simd_walk),
     .prepare = prepare_transpose,
     .run = run_transpose},
    {0},
};
