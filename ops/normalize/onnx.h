#ifndef TENON_OPS_NORMALIZE_ONNX_H
#define TENON_OPS_NORMALIZE_ONNX_H

#include "runtime/onnx/rule.h"

extern const tn_onnx_rule tn_normalize_onnx[];

void tn_onnx_import_likelihood_loss(tn_onnx_node *node);
void tn_onnx_import_cross_entropy_loss(tn_onnx_node *node);

#endif
