#ifndef TENON_OPS_SELECT_ONNX_H
#define TENON_OPS_SELECT_ONNX_H

#include "runtime/onnx/rule.h"

void tn_import_tf_idf(tn_onnx_node *node);

#endif
