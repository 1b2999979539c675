/* The places of the extremes along an axis: arg_max, arg_min, hardmax, and top_k of a few. */
#include "ops/select/select.h"

#include "backends/simd/kernels/kernels.h"
#include "ops/normalize/normalize.h"
#include "ops/reduce/reduce.h"
#include "ops/shapes.h"

#include <string.h>

enum { STRIP = SIMD_MAX_PANEL_WIDTH, BLOCK = 256, MOST_KEPT = 8, LONGEST_TOP_K = 1024 };

/* The input as [outer][length][inner]. An item of work is a strip of the inner axis. */
typedef struct select_plan {
    size_t outer, length, inner, strips;
} select_plan;

static int axis_of(const tn_call *call) {
    _Static_assert((int)TN_ARG_AXIS == (int)TN_SOFTMAX_AXIS && (int)TN_ARG_AXIS == TN_TOP_K_AXIS,
                   "one attribute");
    return tn_axis(call->attrs[TN_ARG_AXIS].i, call->inputs->rank);
}

static tenon_status prepare_select(tn_launch *launch) {
    const tn_tensor *x = launch->call.inputs;
    const int axis = axis_of(&launch->call);
    const size_t inner = (size_t)tn_dims_product(x, axis + 1, x->rank);
    *(select_plan *)launch->plan =
        (select_plan){(size_t)tn_dims_product(x, 0, axis), (size_t)x->dims[axis], inner,
                      simd_divide_up(inner, STRIP)};
    return TENON_OK;
}

/* An extreme is NaN if any of its values is. */
static bool is_extreme(float x, float extreme) {
    return (x == extreme) | (x != x);
}

/* Finds the block that has it first, so that only that one is read again. */
static size_t locate_in_line(simd_operator op, const float *x, size_t length) {
    size_t place = 0;
    float best = *x, own;
    for (size_t first = 0; first < length && best == best; first += BLOCK) {
        simd_isa()->extremes(op, (simd_matrix){x + first, simd_min(BLOCK, length - first), 1, 1},
                             &own);
        if (!(op == SIMD_MAXIMUM ? own <= best : own >= best)) {
            best = own;
            place = first;
        }
    }
    while (!is_extreme(x[place], best))
        place++;
    return place;
}

/* Counts the rows before the extreme of each column. */
static void locate_in_columns(simd_operator op, simd_matrix strip, size_t *places) {
    float best[STRIP];
    uint32_t searching[STRIP];
    simd_isa()->extremes(op, strip, best);
    for (size_t i = 0; i < strip.columns; i++) {
        searching[i] = 1;
        places[i] = 0;
    }
    for (size_t row = 0; row < strip.rows; row++) {
        for (size_t i = 0; i < strip.columns; i++) {
            searching[i] &= !is_extreme(strip.data[row * strip.stride + i], best[i]);
            places[i] += searching[i];
        }
    }
}

/* `out` may be the strip itself. */
static void mark_places(simd_matrix strip, const size_t *places, float *out) {
    const size_t runs = strip.columns == strip.stride ? 1 : strip.rows;
    for (size_t run = 0; run < runs; run++)
        memset(out + run * strip.stride, 0, strip.rows / runs * strip.columns * sizeof *out);
    for (size_t i = 0; i < strip.columns; i++)
        out[places[i] * strip.stride + i] = 1;
}

static void locate_extremes(const tn_launch *launch, simd_matrix strip, size_t outer,
                            size_t column) {
    const simd_operator op = (simd_operator)launch->kernel->variant;
    size_t places[STRIP];
    if (strip.stride == 1)
        places[0] = locate_in_line(op, strip.data, strip.rows);
    else
        locate_in_columns(op, strip, places);
    void *out = launch->call.outputs->data;
    if (launch->call.op == &tn_op_hardmax) {
        mark_places(strip, places, (float *)out + outer * strip.rows * strip.stride + column);
        return;
    }
    for (size_t i = 0; i < strip.columns; i++)
        ((int64_t *)out)[outer * strip.stride + column + i] = (int64_t)places[i];
}

/* Unsigned numbers in the order of the floats. Both zeros have one, and NaN has the largest. */
static uint32_t order_key(float x) {
    uint32_t bits;
    x += 0.0F;
    memcpy(&bits, &x, sizeof bits);
    return (bits ^ ((0U - (bits >> 31)) | 1U << 31)) | (0U - (x != x));
}

/* Each value sinks through a sorted list, without the branches that a heap would mispredict. */
static void keep_best(const tn_launch *launch, simd_matrix strip, size_t outer, size_t column) {
    const tn_call *call = &launch->call;
    const size_t k = (size_t)call->outputs->dims[axis_of(call)];
    const uint32_t flip = call->attrs[TN_TOP_K_LARGEST].i ? UINT32_MAX : 0;
    for (size_t i = 0; i < strip.columns; i++) {
        const float *x = strip.data + i;
        uint64_t kept[MOST_KEPT];
        memset(kept, UINT8_MAX, sizeof kept);
        for (size_t place = 0; place < strip.rows; place++) {
            uint64_t entry = (uint64_t)(order_key(x[place * strip.stride]) ^ flip) << 32 | place;
            for (size_t slot = 0; slot < k; slot++) {
                const uint64_t held = kept[slot];
                kept[slot] = held < entry ? held : entry;
                entry = held < entry ? entry : held;
            }
        }
        for (size_t slot = 0; slot < k; slot++) {
            const size_t place = (uint32_t)kept[slot];
            const size_t to = (outer * k + slot) * strip.stride + column + i;
            ((float *)call->outputs[0].data)[to] = x[place * strip.stride];
            ((int64_t *)call->outputs[1].data)[to] = (int64_t)place;
        }
    }
}

static void select_in_strips(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tn_launch *launch = argument;
    const select_plan *plan = launch->plan;
    for (size_t item = (size_t)begin; item < (size_t)end; item++) {
        const size_t outer = item / plan->strips, column = item % plan->strips * STRIP;
        const simd_matrix strip = {
            simd_input(&launch->call, 0) + outer * plan->length * plan->inner + column,
            plan->length, simd_min(STRIP, plan->inner - column), plan->inner};
        (launch->call.op == &tn_op_top_k ? keep_best : locate_extremes)(launch, strip, outer,
                                                                        column);
    }
}

static tenon_status run_select(tn_launch *launch) {
    const select_plan *plan = launch->plan;
    simd_parallel_for(launch->threads, plan->outer * plan->strips,
                      plan->length * simd_min(plan->inner, STRIP), select_in_strips, launch);
    return TENON_OK;
}

static const char *supports_arg(const tn_launch *launch) {
    return launch->call.attrs[TN_ARG_SELECT_LAST_INDEX].i ? "it finds the first extreme only"
                                                          : NULL;
}

static const char *supports_top_k(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const bool is_ranked = call->inputs->rank > 0 && call->outputs->rank > 0;
    const int64_t k = is_ranked ? call->outputs->dims[axis_of(call)] : -1;
    const int64_t length = is_ranked ? call->inputs->dims[axis_of(call)] : -1;
    return k >= 0 && k <= MOST_KEPT && length >= 0 && length <= LONGEST_TOP_K
               ? NULL
               : "it gains only on a few elements of a short axis";
}

#define SELECT(name, extreme, check)                                                               \
    {.op = (name),                                                                                 \
     .dtypes = TN_FLOAT32_ONLY,                                                                    \
     .variant = (extreme),                                                                         \
     .plan_bytes = sizeof(select_plan),                                                            \
     .supports = (check),                                                                          \
     .prepare = prepare_select,                                                                    \
     .run = run_select}

const tn_kernel simd_select_kernels[] = {
    SELECT("arg_max", SIMD_MAXIMUM, supports_arg),
    SELECT("arg_min", SIMD_MINIMUM, supports_arg),
    SELECT("hardmax", SIMD_MAXIMUM, NULL),
    SELECT("top_k", 0, supports_top_k),
    {0},
};
