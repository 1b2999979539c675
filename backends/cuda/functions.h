/* The functions and folds that the shared kernels choose among as they run. */
#ifndef TENON_BACKENDS_CUDA_FUNCTIONS_H
#define TENON_BACKENDS_CUDA_FUNCTIONS_H

typedef enum cuda_function {
    /* The activations, numbered as tn_activation_kind. */
    CUDA_SAME,
    CUDA_RELU,
    CUDA_GELU,
    CUDA_GELU_TANH,
    CUDA_CLAMP,
    CUDA_LEAKY_RELU,
    CUDA_SIGMOID,
    CUDA_TANH,
    CUDA_HARD_SIGMOID,
    CUDA_HARD_SWISH,
    CUDA_SILU,

    CUDA_ABS,
    CUDA_CEIL,
    CUDA_COS,
    CUDA_ERF,
    CUDA_EXP,
    CUDA_FLOOR,
    CUDA_IS_NAN,
    CUDA_LOG,
    CUDA_NEG,
    CUDA_NOT,
    CUDA_RECIPROCAL,
    CUDA_SIN,
    CUDA_SOFTPLUS,
    CUDA_SQRT,

    CUDA_ADD, /* of up to three inputs */
    CUDA_SUB,
    CUDA_MUL,
    CUDA_DIV,
    CUDA_POW,
    CUDA_MAX,
    CUDA_MIN,
    CUDA_PRELU,
    CUDA_EQUAL,
    CUDA_GREATER,
    CUDA_GREATER_OR_EQUAL,
    CUDA_LESS,
    CUDA_LESS_OR_EQUAL,
    CUDA_AND,
    CUDA_OR,
    CUDA_XOR,

    CUDA_CLIP,
    CUDA_WHERE,
    CUDA_BATCH_NORM /* alpha is its epsilon */
} cuda_function;

typedef enum cuda_fold {
    CUDA_FOLD_SUM,
    CUDA_FOLD_MEAN,
    CUDA_FOLD_L2,
    CUDA_FOLD_MAX,
    CUDA_FOLD_MIN
} cuda_fold;

#endif
