#include "ops/reduce/reduce.h"
#include "backends/reference/reference.h"

#include <math.h>

enum { SUM, MEAN, PROD, MAX, MIN, L2, LOG_SUM_EXP };

static double identity_real(int variant) {
    if (variant == MAX || variant == LOG_SUM_EXP)
        return -INFINITY;
    return variant == MIN ? INFINITY : variant == PROD ? 1 : 0;
}

static double fold_real(int variant, double total, double x) {
    switch (variant) {
    case PROD:
        return total * x;
    case MAX:
        return x > total || isnan(x) ? x : total;
    case MIN:
        return x < total || isnan(x) ? x : total;
    case L2:
        return total + x * x;
    case LOG_SUM_EXP: /* Equal infinities have no difference. */
        return x == total ? x + log(2) : fmax(x, total) + log1p(exp(-fabs(x - total)));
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

static int64_t fold_int(int variant, tenon_dtype dtype, int64_t total, int64_t x) {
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

static void reduce_reals(int variant, const tn_call *call, double *totals) {
    int64_t count = tn_element_count(call->outputs), terms = tn_element_count(call->inputs) / count;
    for (int64_t i = 0; i < count; i++)
        totals[i] = identity_real(variant);
    for (tn_walk walk = walk_with_totals(call); tn_walk_next(&walk);) {
        double values[TN_RUN_LENGTH];
        tn_load_doubles(call->inputs, walk.position, 1, walk.length, values);
        for (int i = 0; i < walk.length; i++) {
            double *total = &totals[walk.offset[0] + i * walk.step[0]];
            *total = fold_real(variant, *total, values[i]);
        }
    }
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
        for (int i = 0; i < walk.length; i++) {
            int64_t *total = &totals[walk.offset[0] + i * walk.step[0]];
            int64_t value = tn_load_int(x->dtype, x->data, walk.position + i);
            *total = fold_int(variant, x->dtype, *total, value);
        }
    }
    for (int64_t i = 0; variant == MEAN && terms > 0 && i < count; i++)
        totals[i] = x->dtype == TENON_UINT64 ? (int64_t)((uint64_t)totals[i] / (uint64_t)terms)
                                             : totals[i] / terms;
    tn_store_ints(call->outputs, 0, 1, count, totals);
}

static tenon_status prepare_reduce(tn_launch *launch) {
    launch->scratch_bytes = (size_t)tn_element_count(launch->call.outputs) * sizeof(double);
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
        double first = tn_load_double(x->dtype, x->data, a);
        double second = tn_load_double(x->dtype, x->data, b);
        return !isnan(second) &&
               (isnan(first) || (variant == MAX ? first > second : first < second));
    }
    int64_t first = tn_load_int(x->dtype, x->data, a), second = tn_load_int(x->dtype, x->data, b);
    return first != second && tn_int_less(x->dtype, first, second) == (variant == MIN);
}

static tenon_status run_arg_extreme(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *x = call->inputs;
    int variant = launch->kernel->variant;
    bool last = call->attrs[TN_ARG_SELECT_LAST_INDEX].i;
    tn_lines lines = tn_lines_along(x, call->attrs[TN_ARG_AXIS].i);
    int64_t *positions = call->outputs->data;
    for (int64_t line = 0; line < lines.count; line++) {
        int64_t start = tn_line_start(lines, line), best = start;
        for (int64_t i = 1; i < lines.length; i++) {
            int64_t next = start + i * lines.step;
            if (last ? !beats(variant, x, best, next) : beats(variant, x, next, best))
                best = next;
        }
        positions[line] = (best - start) / lines.step;
    }
    return TENON_OK;
}

static void accumulate_line(int variant, const tn_call *call, int64_t start, int64_t step,
                            int64_t length) {
    tenon_dtype dtype = call->inputs->dtype;
    const void *x = call->inputs->data;
    bool exclusive = call->attrs[TN_CUMULATIVE_EXCLUSIVE].i;
    double real = identity_real(variant);
    int64_t whole = identity_int(variant, dtype);
    for (int64_t i = 0, index = start; i < length; i++, index += step) {
        if (tn_dtype_in(dtype, TN_FLOAT_DTYPES)) {
            double before = real;
            real = fold_real(variant, real, tn_load_double(dtype, x, index));
            tn_store_double(dtype, call->outputs->data, index, exclusive ? before : real);
        } else {
            int64_t before = whole;
            whole = fold_int(variant, dtype, whole, tn_load_int(dtype, x, index));
            tn_store_int(dtype, call->outputs->data, index, exclusive ? before : whole);
        }
    }
}

static tenon_status run_cumulative(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *axis = &call->inputs[1];
    tn_lines lines = tn_lines_along(call->inputs, tn_load_int(axis->dtype, axis->data, 0));
    bool reverse = call->attrs[TN_CUMULATIVE_REVERSE].i;
    for (int64_t line = 0; line < lines.count; line++) {
        int64_t start =
            tn_line_start(lines, line) + (reverse ? (lines.length - 1) * lines.step : 0);
        accumulate_line(launch->kernel->variant, call, start, reverse ? -lines.step : lines.step,
                        lines.length);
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
