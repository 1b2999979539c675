/* Activations that other ops apply to their result. */
#ifndef TENON_OPS_ELEMENTWISE_ACTIVATION_H
#define TENON_OPS_ELEMENTWISE_ACTIVATION_H

#include "runtime/op/op.h"

typedef enum tn_activation_kind {
    TN_ACTIVATION_NONE,
    TN_ACTIVATION_RELU,
    TN_ACTIVATION_GELU,
    TN_ACTIVATION_GELU_TANH,
    TN_ACTIVATION_CLIP,       /* min(max(x, alpha), beta) */
    TN_ACTIVATION_LEAKY_RELU, /* alpha * x below zero */
    TN_ACTIVATION_SIGMOID,
    TN_ACTIVATION_TANH,
    TN_ACTIVATION_HARD_SIGMOID, /* alpha * x + beta, clipped to [0, 1] */
    TN_ACTIVATION_HARD_SWISH,
    TN_ACTIVATION_SILU
} tn_activation_kind;
enum { TN_ACTIVATION_COUNT = TN_ACTIVATION_SILU + 1 };

typedef struct tn_activation {
    tn_activation_kind kind;
    float alpha;
    float beta;
} tn_activation;

/* "none", "relu" and so on, in the order above. */
extern const char *const tn_activation_names[];
/* The op that applies each alone; NULL for none. */
extern const tn_op *const tn_activation_ops[TN_ACTIVATION_COUNT];

/* fc and conv compute activation(product + bias + addend). Their attributes start with these
 * three, and their inputs are these four. The addend broadcasts against the product just as in
 * add, so it can even enlarge the result. */
enum { TN_EPILOGUE_ACTIVATION, TN_EPILOGUE_ALPHA, TN_EPILOGUE_BETA, TN_EPILOGUE_ATTR_COUNT };
enum { TN_PRODUCT_X, TN_PRODUCT_WEIGHT, TN_PRODUCT_BIAS, TN_PRODUCT_ADDEND };

enum { TN_ACTIVATIONS_WITH_BETA = 1U << TN_ACTIVATION_CLIP | 1U << TN_ACTIVATION_HARD_SIGMOID };

// clang-format off
#define TN_EPILOGUE_ATTRS                                                                          \
    {.name = "activation", .kind = TN_ATTR_CHOICE, .choices = tn_activation_names},                \
    {.name = "activation_alpha", .kind = TN_ATTR_FLOAT,                                            \
     .required_for = TN_ACTIVATIONS_WITH_BETA | 1U << TN_ACTIVATION_LEAKY_RELU},                   \
    {.name = "activation_beta", .kind = TN_ATTR_FLOAT, .required_for = TN_ACTIVATIONS_WITH_BETA}
// clang-format on

static inline tn_activation tn_call_activation(const tn_call *call) {
    const tn_attr *attrs = call->attrs;
    return (tn_activation){(tn_activation_kind)attrs[TN_EPILOGUE_ACTIVATION].i,
                           (float)attrs[TN_EPILOGUE_ALPHA].f, (float)attrs[TN_EPILOGUE_BETA].f};
}

#endif
