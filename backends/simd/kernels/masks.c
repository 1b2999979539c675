/* Comparisons, logic, and casts of masks and of bytes to float32. */
#include "backends/simd/algorithms/walk.h"
#include "backends/simd/kernels/kernels.h"

enum { LESS = 1, EQUAL = 2, GREATER = 4 };

static tenon_status prepare_mask(tn_launch *launch) {
    const tn_call *call = &launch->call;
    *(simd_walk *)launch->plan = simd_walk_broadcast(&call->outputs[0], call->inputs, 2);
    return TENON_OK;
}

/* A logic row's variant has bit n set if the result is true when n of the operands are. */
enum { ONE_TRUE = 2, BOTH_TRUE = 4 };

static void combine_row(const uint8_t *a, const uint8_t *b, bool b_repeats, int truth, size_t count,
                        uint8_t *out) {
    const bool one = truth & ONE_TRUE, both = truth & BOTH_TRUE;
    for (size_t i = 0; i < count; i++) {
        const bool x = a[i], y = b[b_repeats ? 0 : i];
        out[i] = (uint8_t)(((x ^ y) & one) | (x & y & both));
    }
}

static void mask_block(const void *argument, const simd_walk_block *block) {
    const tn_launch *launch = argument;
    const tn_tensor *inputs = launch->call.inputs;
    const simd_routines *isa = simd_isa();
    const int64_t (*strides)[TN_MAX_RANK] = block->walk->strides;
    /* Only the second operand may repeat along a row, so they may have to change places. */
    const int a = strides[0][SIMD_WALK_COLUMN] ? 0 : 1, b = 1 - a;
    const int wanted = launch->kernel->variant;
    const simd_relation relation = {.less = wanted & (a ? GREATER : LESS),
                                    .equal = wanted & EQUAL,
                                    .greater = wanted & (a ? LESS : GREATER),
                                    .single = !strides[b][SIMD_WALK_COLUMN]};
    uint8_t *out = (uint8_t *)launch->call.outputs[0].data + block->out;
    for (size_t row = 0; row < block->rows; row++, out += block->columns) {
        const int64_t left = block->inputs[a] + (int64_t)row * strides[a][SIMD_WALK_ROW];
        const int64_t right = block->inputs[b] + (int64_t)row * strides[b][SIMD_WALK_ROW];
        if (inputs->dtype == TENON_BOOL) {
            combine_row((const uint8_t *)inputs[a].data + left,
                        (const uint8_t *)inputs[b].data + right, relation.single, wanted,
                        block->columns, out);
        } else if (inputs->dtype == TENON_FLOAT32) {
            isa->compare_floats(relation, (const float *)inputs[a].data + left,
                                (const float *)inputs[b].data + right, block->columns, out);
        } else {
            isa->compare_ints(relation, (const int32_t *)inputs[a].data + left,
                              (const int32_t *)inputs[b].data + right, block->columns, out);
        }
    }
}

static tenon_status run_mask(tn_launch *launch) {
    simd_walk_run(launch->plan, launch->threads, mask_block, launch);
    return TENON_OK;
}

static const char *supports_cast(const tn_launch *launch) {
    return launch->call.outputs[0].dtype == TENON_FLOAT32 ? NULL : "it casts to float32 only";
}

static void cast_share(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tn_call *call = argument;
    simd_isa()->convert_bytes((const uint8_t *)call->inputs[0].data + begin,
                              call->inputs[0].dtype == TENON_BOOL ? 1 : UINT8_MAX,
                              (size_t)(end - begin), (float *)call->outputs[0].data + begin);
}

static tenon_status run_cast(tn_launch *launch) {
    simd_parallel_for(launch->threads, simd_count(&launch->call.outputs[0]), 1, cast_share,
                      &launch->call);
    return TENON_OK;
}

#define MASK(name, types, outcomes)                                                                \
    {.op = (name),                                                                                 \
     .dtypes = (types),                                                                            \
     .variant = (outcomes),                                                                        \
     .plan_bytes = sizeof(simd_walk),                                                              \
     .prepare = prepare_mask,                                                                      \
     .run = run_mask}
#define COMPARISON(name, outcomes) MASK(name, TN_FLOAT32_ONLY | TN_DTYPE_BIT(TENON_INT32), outcomes)
#define LOGIC(name, truth) MASK(name, TN_DTYPE_BIT(TENON_BOOL), truth)

const tn_kernel simd_mask_kernels[] = {
    COMPARISON("equal", EQUAL),
    COMPARISON("less", LESS),
    COMPARISON("less_or_equal", LESS | EQUAL),
    COMPARISON("greater", GREATER),
    COMPARISON("greater_or_equal", GREATER | EQUAL),
    LOGIC("and", BOTH_TRUE),
    LOGIC("or", ONE_TRUE | BOTH_TRUE),
    LOGIC("xor", ONE_TRUE),
    {.op = "cast",
     .dtypes = TN_DTYPE_BIT(TENON_BOOL) | TN_DTYPE_BIT(TENON_UINT8),
     .supports = supports_cast,
     .run = run_cast},
    {0},
};
