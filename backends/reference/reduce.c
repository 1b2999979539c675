#include "ops/reduce/reduce.h"
#include "backends/reference/reference.h"

#include <math.h>

enum { SUM, MEAN, PROD, MAX, MIN, L2, LOG_SUM_EXP };

static double identity_real(int variant) {
    return variant == MAX ? -INFINITY : variant == MIN ? INFINITY : variant == PROD ? 1 : 0;
}

static inline double fold_real(int variant, double total, double x) {
    switch (variant) {
    case PROD:
        return total * x;
    case MAX:
        return tn_larger(total, x);
    case MIN:
        return ((x < total) | (x != x)) ? x : total;
    default:
        return total + x;
    }
}

static int64_t identity_int(int variant, tenon_dtype dtype) {
    if (variant != MAX && variant != MIN)
        return variant == PROD;
    if (dtype == TENON_BOOL)
        return variant == MIN;
    uint64_t limit = 0; /* Storing an infinity clamps it to the dtype's range. */
    tn_store_double(dtype, &limit, 0, identity_real(variant));
    return tn_load_int(dtype, &limit, 0);
}

static inline int64_t fold_int(int variant, tenon_dtype dtype, int64_t total, int64_t x) {
    switch (variant) {
    case PROD:
        return (int64_t)((uint64_t)total * (uint64_t)x);
    case MAX:
        return tn_int_less(dtype, total, x) ? x : total;
    case MIN:
        return tn_int_less(dtype, x, total) ? x : total;
    default:
        return (int64_t)((uint64_t)total + (uint64_t)x);
    }
}

/* Choosing outside the loop lets the compiler vectorise it. */
#define FOLD_EACH(fold, ...)                                                                       \
    for (int i = 0; variant == PROD && i < count; i++)                                             \
        totals[i] = fold(PROD, __VA_ARGS__);                                                       \
    for (int i = 0; variant == MAX && i < count; i++)                                              \
        totals[i] = fold(MAX, __VA_ARGS__);                                                        \
    for (int i = 0; variant == MIN && i < count; i++)                                              \
        totals[i] = fold(MIN, __VA_ARGS__);                                                        \
    for (int i = 0; variant != PROD && variant != MAX && variant != MIN && i < count; i++)         \
    totals[i] = fold(SUM, __VA_ARGS__)

static void fold_reals(int variant, double *restrict totals, const double *restrict x, int count) {
    FOLD_EACH(fold_real, totals[i], x[i]);
}

static void fold_ints(int variant, tenon_dtype dtype, int64_t *restrict totals,
                      const int64_t *restrict x, int count) {
    FOLD_EACH(fold_int, dtype, totals[i], x[i]);
}

/* Walks the input, with the totals that its elements belong to as operand 0. */
static tn_walk walk_with_totals(const tn_call *call) {
    tn_tensor totals = call->inputs[0];
    uint32_t reduced = tn_reduced_axes(call);
    for (int axis = 0; axis < totals.rank; axis++)
        if (reduced >> axis & 1)
            totals.dims[axis] = 1;
    tn_walk walk = tn_walk_over(call->inputs);
    tn_walk_follow_broadcast(&walk, &totals);
    return walk;
}

/* A run that has one total is folded in halves. For LOG_SUM_EXP, `shifts` are like the totals. */
static void total_reals(int variant, const tn_call *call, const double *shifts, double *totals) {
    for (int64_t i = 0, count = tn_element_count(call->outputs); i < count; i++)
        totals[i] = identity_real(variant);
    for (tn_walk walk = walk_with_totals(call); tn_walk_next(&walk);) {
        double values[TN_RUN_LENGTH];
        int count = walk.length;
        tn_load_doubles(call->inputs, walk.position, 1, count, values);
        for (int i = 0; variant == L2 && i < count; i++)
            values[i] *= values[i];
        for (int i = 0; variant == LOG_SUM_EXP && i < count; i++)
            values[i] = exp(values[i] - shifts[walk.offset[0] + i * walk.step[0]]);
        for (; walk.step[0] == 0 && count > 1; count -= count / 2)
            fold_reals(variant, values, values + count - count / 2, count / 2);
        fold_reals(variant, totals + walk.offset[0], values, count);
    }
}

static void reduce_reals(int variant, const tn_call *call, double *totals) {
    int64_t count = tn_element_count(call->outputs), terms = tn_element_count(call->inputs) / count;
    double *shifts = totals + count;
    if (variant == LOG_SUM_EXP)
        total_reals(MAX, call, NULL, shifts);
    for (int64_t i = 0; variant == LOG_SUM_EXP && i < count; i++)
        shifts[i] = isfinite(shifts[i]) ? shifts[i] : 0;
    total_reals(variant, call, shifts, totals);
    for (int64_t i = 0; variant == LOG_SUM_EXP && i < count; i++)
        totals[i] = shifts[i] + log(totals[i]);
    for (int64_t i = 0; (variant == MEAN || variant == L2) && i < count; i++)
        totals[i] = variant == L2 ? sqrt(totals[i]) : totals[i] / (double)terms;
    tn_store_doubles(call->outputs, 0, 1, count, totals);
}

static void reduce_ints(int variant, const tn_call *call, int64_t *totals) {
    const tn_tensor *x = call->inputs;
    int64_t count = tn_element_count(call->outputs), terms = tn_element_count(x) / count;
    for (int64_t i = 0; i < count; i++)
        totals[i] = identity_int(variant, x->dtype);
    for (tn_walk walk = walk_with_totals(call); tn_walk_next(&walk);) {
        int64_t values[TN_RUN_LENGTH];
        int left = walk.length;
        tn_load_ints(x, walk.position, 1, left, values);
        for (; walk.step[0] == 0 && left > 1; left -= left / 2)
            fold_ints(variant, x->dtype, values, values + left - left / 2, left / 2);
        fold_ints(variant, x->dtype, totals + walk.offset[0], values, left);
    }
    for (int64_t i = 0; variant == MEAN && terms > 0 && i < count; i++)
        totals[i] = x->dtype == TENON_UINT64 ? (int64_t)((uint64_t)totals[i] / (uint64_t)terms)
                                             : totals[i] / terms;
    tn_store_ints(call->outputs, 0, 1, count, totals);
}

static tenon_status prepare_reduce(tn_launch *launch) {
    size_t arrays = launch->kernel->variant == LOG_SUM_EXP ? 2 : 1;
    launch->scratch_bytes =
        arrays * (size_t)tn_element_count(launch->call.outputs) * sizeof(double);
    return TENON_OK;
}

static tenon_status run_reduce(tn_launch *launch) {
    int variant = launch->kernel->variant;
    if (variant == L2 || variant == LOG_SUM_EXP ||
        tn_dtype_in(launch->call.inputs->dtype, TN_FLOAT_DTYPES))
        reduce_reals(variant, &launch->call, launch->scratch);
    else
        reduce_ints(variant, &launch->call, launch->scratch);
    return TENON_OK;
}

/* Whether element `a` is strictly more extreme than element `b`. */
static bool beats(int variant, const tn_tensor *x, int64_t a, int64_t b) {
    if (tn_dtype_in(x->dtype, TN_FLOAT_DTYPES)) {
        double first = tn_real_at(x, a), second = tn_real_at(x, b);
        return !isnan(second) &&
               (isnan(first) || (variant == MAX ? first > second : first < second));
    }
    int64_t first = tn_load_int(x->dtype, x->data, a), second = tn_load_int(x->dtype, x->data, b);
    return first != second && tn_int_less(x->dtype, first, second) == (variant == MIN);
}

/* Doubles rule out most elements. They may round large integers, so `beats` judges the rest. */
static int64_t find_extreme(int variant, const tn_tensor *x, int64_t start, int64_t step,
                            int64_t length) {
    const double sign = variant == MAX ? 1 : -1;
    double values[TN_RUN_LENGTH], bound = sign * tn_real_at(x, start);
    int64_t best = 0;
    for (int64_t done = 0; done < length; done += TN_RUN_LENGTH) {
        const int count = tn_run_length(done, length);
        tn_load_doubles(x, start + done * step, step, count, values);
        for (int i = 0; i < count; i++) {
            const double value = sign * values[i];
            if ((value <= bound && fabs(bound) < 0x1p53) || value < bound ||
                !(value > bound ||
                  beats(variant, x, start + (done + i) * step, start + best * step)))
                continue;
            best = done + i;
            bound = value;
        }
    }
    return best;
}

static tenon_status run_arg_extreme(tn_launch *launch) {
    const tn_call *call = &launch->call;
    tn_lines lines = tn_lines_along(call->inputs, call->attrs[TN_ARG_AXIS].i);
    int64_t first = call->attrs[TN_ARG_SELECT_LAST_INDEX].i ? lines.length - 1 : 0,
            way = first ? -1 : 1;
    int64_t *positions = call->outputs->data;
    for (int64_t line = 0; line < lines.count; line++)
        positions[line] =
            first + way * find_extreme(launch->kernel->variant, call->inputs,
                                       tn_line_start(lines, line) + first * lines.step,
                                       way * lines.step, lines.length);
    return TENON_OK;
}

/* `count` lines, `gap` apart, that advance together by `step`. */
typedef struct bundle {
    int64_t start, step, length, gap;
    int count;
} bundle;

/* An exclusive total is the one before, so it is stored a step late. */
static void accumulate(int variant, const tn_call *call, bundle at) {
    const tn_tensor *x = call->inputs;
    const bool is_real = tn_dtype_in(x->dtype, TN_FLOAT_DTYPES);
    const bool exclusive = call->attrs[TN_CUMULATIVE_EXCLUSIVE].i;
    double reals[2][TN_RUN_LENGTH];
    int64_t ints[2][TN_RUN_LENGTH];
    for (int i = 0; i < at.count; i++)
        reals[0][i] = (double)(ints[0][i] = variant == PROD);
    for (int64_t i = 0, to = at.start; i < at.length; i++, to += at.step) {
        const int64_t from = to - exclusive * at.step;
        const int taken = i || !exclusive ? at.count : 0;
        if (is_real) {
            tn_load_doubles(x, from, at.gap, taken, reals[1]);
            fold_reals(variant, reals[0], reals[1], taken);
            tn_store_doubles(call->outputs, to, at.gap, at.count, reals[0]);
        } else {
            tn_load_ints(x, from, at.gap, taken, ints[1]);
            fold_ints(variant, x->dtype, ints[0], ints[1], taken);
            tn_store_ints(call->outputs, to, at.gap, at.count, ints[0]);
        }
    }
}

static tenon_status run_cumulative(tn_launch *launch) {
    enum { DISTANT_LINES = 16 }; /* More would push each other out of the cache. */
    const tn_call *call = &launch->call;
    const tn_tensor *axis = &call->inputs[1];
    tn_lines lines = tn_lines_along(call->inputs, tn_load_int(axis->dtype, axis->data, 0));
    bool reverse = call->attrs[TN_CUMULATIVE_REVERSE].i;
    bundle at = {.step = reverse ? -lines.step : lines.step,
                 .length = lines.length,
                 .gap = lines.step > 1 ? 1 : lines.length};
    for (int64_t line = 0; line < lines.count; line += at.count) {
        at.start = tn_line_start(lines, line) + (reverse ? (lines.length - 1) * lines.step : 0);
        at.count = lines.step > 1 ? tn_run_length(line % lines.step, lines.step)
                   : lines.count - line < DISTANT_LINES ? (int)(lines.count - line)
                                                        : DISTANT_LINES;
        accumulate(launch->kernel->variant, call, at);
    }
    return TENON_OK;
}

const tn_kernel tn_reference_reduce[] = {
    {.op = "reduce_sum", .variant = SUM, .prepare = prepare_reduce, .run = run_reduce},
    {.op = "reduce_mean", .variant = MEAN, .prepare = prepare_reduce, .run = run_reduce},
    {.op = "reduce_prod", .variant = PROD, .prepare = prepare_reduce, .run = run_reduce},
    {.op = "reduce_max", .variant = MAX, .prepare = prepare_reduce, .run = run_reduce},
    {.op = "reduce_min", .variant = MIN, .prepare = prepare_reduce, .run = run_reduce},
    {.op = "reduce_l2", .variant = L2, .prepare = prepare_reduce, .run = run_reduce},
    {.op = "reduce_log_sum_exp",
     .variant = LOG_SUM_EXP,
     .prepare = prepare_reduce,
     .run = run_reduce},
    {.op = "arg_max", .variant = MAX, .run = run_arg_extreme},
    {.op = "arg_min", .variant = MIN, .run = run_arg_extreme},
    {.op = "cum_sum", .variant = SUM, .run = run_cumulative},
    {.op = "cum_prod", .variant = PROD, .run = run_cumulative},
    {0},
};
