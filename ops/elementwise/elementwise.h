/* Ops that work element by element. All but sum broadcast as NumPy does, and NaN survives them. */
#ifndef TENON_OPS_ELEMENTWISE_ELEMENTWISE_H
#define TENON_OPS_ELEMENTWISE_ELEMENTWISE_H

#include "runtime/op/catalog.h"

/* One input. leaky_relu has alpha; hard_sigmoid has alpha and beta. */
enum { TN_UNARY_ALPHA, TN_UNARY_BETA };
extern const tn_op tn_op_relu, tn_op_leaky_relu, tn_op_sigmoid, tn_op_tanh, tn_op_hard_sigmoid,
    tn_op_hard_swish, tn_op_silu, tn_op_gelu, tn_op_gelu_tanh, tn_op_erf, tn_op_sqrt, tn_op_exp,
    tn_op_log, tn_op_neg, tn_op_abs, tn_op_reciprocal, tn_op_is_nan, tn_op_not;

enum { TN_CAST_TO };
extern const tn_op tn_op_cast;

/* Two inputs of one dtype, but for pow's exponent, which may have any. */
extern const tn_op tn_op_add, tn_op_sub, tn_op_mul, tn_op_div, tn_op_pow, tn_op_max, tn_op_min,
    tn_op_equal, tn_op_greater, tn_op_greater_or_equal, tn_op_less, tn_op_less_or_equal, tn_op_and,
    tn_op_or;

/* (x, optional min, optional max); the bounds have one element each. */
extern const tn_op tn_op_clip;
/* (condition, x, y) */
extern const tn_op tn_op_where;
/* One or more inputs of one shape. */
extern const tn_op tn_op_sum;

extern const tn_family tn_elementwise_family;

#endif
