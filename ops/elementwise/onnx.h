#ifndef TENON_OPS_ELEMENTWISE_ONNX_H
#define TENON_OPS_ELEMENTWISE_ONNX_H

#include "runtime/onnx/rule.h"

extern const tn_onnx_rule tn_elementwise_onnx[];

/* Applies the ONNX activation that a fused op names; none if `type` is NULL. The parameters are its
 * attributes, in the order alpha, beta, gamma. */
int tn_onnx_activate(tn_emitter *emit, const char *type, int x, const double *parameters,
                     int count);

#endif
