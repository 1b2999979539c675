/* The attention layers of model files. All but one are spelt with other ops at import; the fused
 * attention that kernels compute is in ops/linear. */
#ifndef TENON_OPS_ATTENTION_ATTENTION_H
#define TENON_OPS_ATTENTION_ATTENTION_H

#include "runtime/op/catalog.h"

/* A state [B, H, D, E] that each step decays, writes k * v' to, and reads with q.
 *
 * The inputs are q[B, T, a multiple of H, D], k[B, T, H, D], v[B, T, H, E], the first state, an
 * optional logarithm of the decay [B, T, H, D or 1], and an optional rate [B, T, H or 1]. With a
 * rate, a step writes rate * (v - what the state holds for k) instead of v. The outputs are what
 * was read, [B, T, q's heads, E], and the last state. */
enum {
    TN_LINEAR_ATTENTION_Q,
    TN_LINEAR_ATTENTION_K,
    TN_LINEAR_ATTENTION_V,
    TN_LINEAR_ATTENTION_STATE,
    TN_LINEAR_ATTENTION_DECAY,
    TN_LINEAR_ATTENTION_RATE
};
extern const tn_op tn_op_linear_attention;

extern const tn_family tn_attention_family;

#endif
