/* Finishes a run of consecutive outputs. finish.c includes this once per element type, with REAL
 * as the type and TYPED(name) naming a function for it as <math.h> does. */

static void TYPED(add_operand)(REAL *out, const operand_span *operand, int64_t count) {
    if (!operand->data)
        return;
    const REAL *values = (const REAL *)operand->data + operand->offset;
    if (operand->repeats) {
        REAL value = *values;
        for (int64_t i = 0; i < count; i++)
            out[i] += value;
    } else {
        for (int64_t i = 0; i < count; i++)
            out[i] += values[i];
    }
}

/* Written so that NaN passes through. */
static inline REAL TYPED(clamp)(REAL x, REAL low, REAL high) {
    REAL raised = x < low ? low : x;
    return raised > high ? high : raised;
}

static void TYPED(activate)(REAL *out, tn_activation activation, int64_t count) {
    const REAL alpha = activation.alpha, beta = activation.beta;
    const REAL sqrt_8_over_pi = (REAL)1.5957691216057307;
#define MAP(expression)                                                                            \
    for (int64_t i = 0; i < count; i++) {                                                          \
        REAL x = out[i];                                                                           \
        out[i] = (expression);                                                                     \
    }                                                                                              \
    break
    switch (activation.kind) {
    case TN_ACTIVATION_NONE:
        break;
    case TN_ACTIVATION_RELU:
        MAP(x < 0 ? 0 : x);
    case TN_ACTIVATION_GELU:
        MAP(x * TYPED(normal_cdf)(x));
    case TN_ACTIVATION_GELU_TANH:
        MAP(x / (1 + TYPED(exp)(-sqrt_8_over_pi * x * (1 + (REAL)0.044715 * x * x))));
    case TN_ACTIVATION_CLIP:
        MAP(TYPED(clamp)(x, alpha, beta));
    case TN_ACTIVATION_LEAKY_RELU:
        MAP(x < 0 ? alpha * x : x);
    case TN_ACTIVATION_SIGMOID:
        MAP(1 / (1 + TYPED(exp)(-x)));
    case TN_ACTIVATION_TANH:
        MAP(TYPED(tanh)(x));
    case TN_ACTIVATION_HARD_SIGMOID:
        MAP(TYPED(clamp)(alpha * x + beta, 0, 1));
    case TN_ACTIVATION_HARD_SWISH:
        MAP(x * TYPED(clamp)(x / 6 + (REAL)0.5, 0, 1));
    case TN_ACTIVATION_SILU:
        MAP(x / (1 + TYPED(exp)(-x)));
    }
#undef MAP
}

static void TYPED(finish_span)(const finish_job *job, const operand_span *operands, int64_t first,
                               int64_t count) {
    REAL *out = (REAL *)job->out + first;
    if (operands[PRODUCT].data)
        memset(out, 0, (size_t)count * sizeof *out);
    for (int i = 0; i < OPERAND_COUNT; i++)
        TYPED(add_operand)(out, &operands[i], count);
    TYPED(activate)(out, job->activation, count);
}
