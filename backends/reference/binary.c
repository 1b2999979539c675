/* Elementwise ops of two operands. */
#include "backends/reference/reference.h"

#include <math.h>

enum {
    ADD,
    SUB,
    MUL,
    DIV,
    MOD,
    FMOD,
    POW,
    MAX,
    MIN,
    PRELU,
    EQUAL,
    GREATER,
    GREATER_OR_EQUAL,
    LESS,
    LESS_OR_EQUAL,
    AND,
    OR,
    XOR,
    SHIFT_LEFT,
    SHIFT_RIGHT
};

static double floored_remainder(double x, double y) {
    double rest = fmod(x, y);
    if (rest == 0)
        return copysign(0, y);
    return (rest < 0) != (y < 0) ? rest + y : rest;
}

static double binary_real(int variant, double x, double y) {
    switch (variant) {
    case ADD:
        return x + y;
    case SUB:
        return x - y;
    case MUL:
        return x * y;
    case DIV:
        return x / y;
    case MOD:
        return floored_remainder(x, y);
    case FMOD:
        return fmod(x, y);
    case POW:
        return pow(x, y);
    case MAX:
        return x > y || isnan(x) ? x : y;
    case MIN:
        return x < y || isnan(x) ? x : y;
    case PRELU:
        return x < 0 ? x * y : x;
    case EQUAL:
        return x == y;
    case GREATER:
        return x > y;
    case GREATER_OR_EQUAL:
        return x >= y;
    case LESS:
        return x < y;
    default:
        return x <= y;
    }
}

/* The two divisions that trap, by 0 and of the least integer by -1, never reach the processor. */
static uint64_t divide(int variant, tenon_dtype dtype, int64_t x, int64_t y) {
    if (y == 0)
        return 0;
    if (dtype == TENON_UINT64)
        return variant == DIV ? (uint64_t)x / (uint64_t)y : (uint64_t)x % (uint64_t)y;
    if (y == -1)
        return variant == DIV ? 0 - (uint64_t)x : 0;
    if (variant == DIV)
        return (uint64_t)(x / y);
    int64_t rest = x % y;
    return (uint64_t)(variant == MOD && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest);
}

/* Computing on unsigned numbers makes overflow wrap. */
static uint64_t binary_int(int variant, tenon_dtype dtype, int64_t x, int64_t y) {
    uint64_t a = (uint64_t)x, b = (uint64_t)y;
    switch (variant) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case MAX:
        return tn_int_less(dtype, x, y) ? b : a;
    case MIN:
        return tn_int_less(dtype, x, y) ? a : b;
    case PRELU:
        return tn_int_less(dtype, x, 0) ? a * b : a;
    case EQUAL:
        return a == b;
    case GREATER:
        return tn_int_less(dtype, y, x);
    case GREATER_OR_EQUAL:
        return !tn_int_less(dtype, x, y);
    case LESS:
        return tn_int_less(dtype, x, y);
    case LESS_OR_EQUAL:
        return !tn_int_less(dtype, y, x);
    case AND:
        return a & b;
    case OR:
        return a | b;
    case XOR:
        return a ^ b;
    case SHIFT_LEFT:
        return b < 64 ? a << b : 0;
    case SHIFT_RIGHT:
        return b < 64 ? a >> b : 0;
    default:
        return divide(variant, dtype, x, y);
    }
}

static void combine_reals(int variant, const tn_call *call, const tn_walk *walk) {
    double x[TN_RUN_LENGTH], y[TN_RUN_LENGTH];
    tn_walk_load_doubles(walk, 0, &call->inputs[0], x);
    tn_walk_load_doubles(walk, 1, &call->inputs[1], y);
    for (int i = 0; i < walk->length; i++)
        x[i] = binary_real(variant, x[i], y[i]);
    tn_store_doubles(call->outputs, walk->position, 1, walk->length, x);
}

static void combine_ints(int variant, const tn_call *call, const tn_walk *walk) {
    int64_t x[TN_RUN_LENGTH], y[TN_RUN_LENGTH];
    tn_walk_load_ints(walk, 0, &call->inputs[0], x);
    tn_walk_load_ints(walk, 1, &call->inputs[1], y);
    for (int i = 0; i < walk->length; i++)
        x[i] = (int64_t)binary_int(variant, call->inputs[0].dtype, x[i], y[i]);
    tn_store_ints(call->outputs, walk->position, 1, walk->length, x);
}

static uint64_t whole_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            power *= base;
    return power;
}

/* Exact for whole exponents, whatever their dtype. Other powers are truncated, as by div. */
static void raise_ints(const tn_call *call, const tn_walk *walk) {
    const tn_tensor *x = &call->inputs[0], *y = &call->inputs[1], *result = call->outputs;
    int64_t bases[TN_RUN_LENGTH], whole[TN_RUN_LENGTH];
    double real_bases[TN_RUN_LENGTH], real[TN_RUN_LENGTH];
    tn_walk_load_ints(walk, 0, x, bases);
    tn_walk_load_doubles(walk, 0, x, real_bases);
    tn_walk_load_ints(walk, 1, y, whole);
    tn_walk_load_doubles(walk, 1, y, real);
    for (int i = 0; i < walk->length; i++) {
        int64_t index = walk->position + i;
        if (real[i] != trunc(real[i]) || isinf(real[i]))
            tn_store_double(result->dtype, result->data, index, pow(real_bases[i], real[i]));
        else if (real[i] < 0 && fabs(real_bases[i]) != 1)
            tn_store_int(result->dtype, result->data, index, 0);
        else
            tn_store_int(result->dtype, result->data, index,
                         (int64_t)whole_power((uint64_t)bases[i], (uint64_t)whole[i]));
    }
}

static tenon_status run_binary(tn_launch *launch) {
    const tn_call *call = &launch->call;
    int variant = launch->kernel->variant;
    tn_walk walk = tn_walk_over(call->outputs);
    tn_walk_follow_broadcast(&walk, &call->inputs[0]);
    tn_walk_follow_broadcast(&walk, &call->inputs[1]);
    while (tn_walk_next(&walk)) {
        if (tn_dtype_in(call->inputs[0].dtype, TN_FLOAT_DTYPES))
            combine_reals(variant, call, &walk);
        else if (variant == POW)
            raise_ints(call, &walk);
        else
            combine_ints(variant, call, &walk);
    }
    return TENON_OK;
}

const tn_kernel tn_reference_binary[] = {
    {.op = "add", .variant = ADD, .run = run_binary},
    {.op = "sub", .variant = SUB, .run = run_binary},
    {.op = "mul", .variant = MUL, .run = run_binary},
    {.op = "div", .variant = DIV, .run = run_binary},
    {.op = "mod", .variant = MOD, .run = run_binary},
    {.op = "fmod", .variant = FMOD, .run = run_binary},
    {.op = "pow", .variant = POW, .run = run_binary},
    {.op = "max", .variant = MAX, .run = run_binary},
    {.op = "min", .variant = MIN, .run = run_binary},
    {.op = "prelu", .variant = PRELU, .run = run_binary},
    {.op = "equal", .variant = EQUAL, .run = run_binary},
    {.op = "greater", .variant = GREATER, .run = run_binary},
    {.op = "greater_or_equal", .variant = GREATER_OR_EQUAL, .run = run_binary},
    {.op = "less", .variant = LESS, .run = run_binary},
    {.op = "less_or_equal", .variant = LESS_OR_EQUAL, .run = run_binary},
    {.op = "and", .variant = AND, .run = run_binary},
    {.op = "or", .variant = OR, .run = run_binary},
    {.op = "xor", .variant = XOR, .run = run_binary},
    {.op = "bitwise_and", .variant = AND, .run = run_binary},
    {.op = "bitwise_or", .variant = OR, .run = run_binary},
    {.op = "bitwise_xor", .variant = XOR, .run = run_binary},
    {.op = "shift_left", .variant = SHIFT_LEFT, .run = run_binary},
    {.op = "shift_right", .variant = SHIFT_RIGHT, .run = run_binary},
    {0},
};
