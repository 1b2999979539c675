/* The elementwise ops of typed/. Operands that broadcast are spread into buffers first. */
#include "backends/simd/algorithms/walk.h"
#include "backends/simd/kernels/kernels.h"
#include "backends/simd/typed/loops.h"
#include "ops/elementwise/elementwise.h"
#include "ops/reduce/reduce.h"

#include <string.h>

enum { OPERANDS = 3 };

typedef struct typed_plan {
    simd_walk walk;
    simd_loop loop;
    int count, inputs[OPERANDS]; /* those that were given */
} typed_plan;

static simd_loop find_loop(const tn_call *call) {
    const char *name = call->op->name;
    if (call->op == &tn_op_clip && !(tn_optional_input(call, 1) && tn_optional_input(call, 2)))
        name = tn_optional_input(call, 1) ? "max" : tn_optional_input(call, 2) ? "min" : "";
    const tenon_dtype dtype = call->inputs[call->op == &tn_op_where].dtype;
    for (const simd_typed_loop *loop = simd_typed_loops; loop->run; loop++)
        if (tn_dtype_in(dtype, loop->inputs) && tn_dtype_in(call->outputs->dtype, loop->outputs) &&
            strcmp(loop->op, name) == 0)
            return loop->run;
    return NULL;
}

static const char *supports_typed(const tn_launch *launch) {
    return find_loop(&launch->call) ? NULL : "it has no loop for these dtypes";
}

static tenon_status prepare_typed(tn_launch *launch) {
    const tn_call *call = &launch->call;
    typed_plan *plan = launch->plan;
    tn_tensor given[OPERANDS];
    for (int i = 0; i < call->input_count; i++) {
        if (!tn_optional_input(call, i))
            continue;
        given[plan->count] = call->inputs[i];
        if (simd_count(&call->inputs[i]) == 1) /* A bound of clip may have any rank. */
            given[plan->count].rank = 0;
        plan->inputs[plan->count++] = i;
    }
    plan->walk = simd_walk_broadcast(call->outputs, given, plan->count);
    plan->loop = find_loop(call);
    return TENON_OK;
}

static void run_block(const void *argument, const simd_walk_block *block) {
    const tn_launch *launch = argument;
    const typed_plan *plan = launch->plan;
    const size_t out_size = tn_dtype_size(launch->call.outputs->dtype);
    char *out = (char *)launch->call.outputs->data + (size_t)block->out * out_size;
    _Alignas(TN_ALIGNMENT) uint64_t buffers[OPERANDS][SIMD_PIECE];
    const void *operands[OPERANDS];
    for (simd_piece piece = {0}; simd_next_piece(block, &piece);) {
        const size_t whole = piece.count / SIMD_LOOP_STEP * SIMD_LOOP_STEP,
                     rest = piece.count - whole;
        for (int i = 0; i < plan->count; i++)
            operands[i] = simd_read_piece(block, &piece, i, &launch->call.inputs[plan->inputs[i]],
                                          buffers[i]);
        plan->loop(operands, whole, out + piece.first * out_size);
        if (rest == 0)
            continue;
        uint64_t last[OPERANDS + 1][SIMD_LOOP_STEP] = {{0}};
        for (int i = 0; i < plan->count; i++) {
            const size_t size = tn_dtype_size(launch->call.inputs[plan->inputs[i]].dtype);
            operands[i] = memcpy(last[i], (const char *)operands[i] + whole * size, rest * size);
        }
        plan->loop(operands, SIMD_LOOP_STEP, last[OPERANDS]);
        memcpy(out + (piece.first + whole) * out_size, last[OPERANDS], rest * out_size);
    }
}

static tenon_status run_typed(tn_launch *launch) {
    simd_walk_run(launch->plan, launch->threads, run_block, launch);
    return TENON_OK;
}

static const char *supports_reduction(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *axes = tn_optional_input(call, 1);
    const uint32_t bits =
        call->inputs->rank < 0 || (axes && !axes->data) ? 0 : tn_reduced_axes(call);
    /* Adding the lowest bit carries through a run of ones. */
    return bits && bits + (bits & (0U - bits)) == 1U << call->inputs->rank
               ? NULL
               : "it reduces this dtype along its last axes only";
}

static void reduce_rows(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tn_call *call = argument;
    const simd_loop loop = find_loop(call);
    const size_t size = tn_dtype_size(call->inputs->dtype),
                 length = simd_count(call->inputs) / simd_count(call->outputs);
    for (size_t row = (size_t)begin; row < (size_t)end; row++) {
        const void *x = length ? (const char *)call->inputs->data + row * length * size : NULL;
        loop(&x, length, (char *)call->outputs->data + row * size);
    }
}

static tenon_status run_reduction(tn_launch *launch) {
    const size_t rows = simd_count(launch->call.outputs);
    simd_parallel_for(launch->threads, rows, simd_count(launch->call.inputs) / rows, reduce_rows,
                      &launch->call);
    return TENON_OK;
}

#define ONE(dtype) TN_DTYPE_BIT(TENON_##dtype)
enum {
    REALS = ONE(FLOAT32) | ONE(FLOAT64),
    SIGNED = ONE(FLOAT64) | ONE(INT32) | ONE(INT64),
    ORDERED = SIGNED | ONE(UINT8),
    SHIFTED = ONE(UINT8) | ONE(UINT32) | ONE(UINT64),
    WRAPPING = SHIFTED | ONE(INT8) | ONE(INT32) | ONE(INT64),
};

#define TYPED(name, types)                                                                         \
    {.op = (name),                                                                                 \
     .dtypes = (types),                                                                            \
     .plan_bytes = sizeof(typed_plan),                                                             \
     .supports = supports_typed,                                                                   \
     .prepare = prepare_typed,                                                                     \
     .run = run_typed}
#define REDUCTION(name, types)                                                                     \
    {.op = (name), .dtypes = (types), .supports = supports_reduction, .run = run_reduction}

const tn_kernel simd_typed_kernels[] = {
    TYPED("equal", ORDERED | REALS | ONE(BOOL)),
    TYPED("less", ORDERED | REALS),
    TYPED("less_or_equal", ORDERED | REALS),
    TYPED("greater", ORDERED | REALS),
    TYPED("greater_or_equal", ORDERED | REALS),
    TYPED("add", WRAPPING | ONE(FLOAT64)),
    TYPED("sub", WRAPPING | ONE(FLOAT64)),
    TYPED("mul", WRAPPING | ONE(FLOAT64)),
    TYPED("neg", WRAPPING | ONE(FLOAT64)),
    TYPED("div", SIGNED),
    TYPED("abs", SIGNED),
    TYPED("relu", SIGNED),
    TYPED("sign", SIGNED | REALS),
    TYPED("max", ORDERED),
    TYPED("min", ORDERED),
    TYPED("clip", ORDERED),
    TYPED("floor", REALS),
    TYPED("ceil", REALS),
    TYPED("round", REALS),
    TYPED("is_nan", REALS),
    TYPED("sqrt", ONE(FLOAT64)),
    TYPED("tanh", ONE(FLOAT64)),
    TYPED("reciprocal", ONE(FLOAT64)),
    TYPED("bitwise_and", WRAPPING),
    TYPED("bitwise_or", WRAPPING),
    TYPED("bitwise_xor", WRAPPING),
    TYPED("bitwise_not", WRAPPING),
    TYPED("shift_left", SHIFTED),
    TYPED("shift_right", SHIFTED),
    TYPED("not", ONE(BOOL)),
    TYPED("and", ONE(BOOL)),
    TYPED("or", ONE(BOOL)),
    TYPED("xor", ONE(BOOL)),
    TYPED("where", ONE(BOOL)),
    TYPED("cast", ORDERED | REALS | ONE(INT8) | ONE(BOOL)),
    REDUCTION("reduce_max", SIGNED),
    REDUCTION("reduce_min", SIGNED),
    REDUCTION("reduce_sum", ONE(FLOAT64)),
    REDUCTION("reduce_mean", ONE(FLOAT64)),
    {0},
};
