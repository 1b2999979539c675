#ifndef TENON_OPS_LINEAR_ONNX_H
#define TENON_OPS_LINEAR_ONNX_H

#include "runtime/onnx/rule.h"

extern const tn_onnx_rule tn_linear_onnx[];

void tn_onnx_import_einsum(tn_onnx_node *node);

#endif
