#ifndef TENON_OPS_REDUCE_ONNX_H
#define TENON_OPS_REDUCE_ONNX_H

#include "runtime/onnx/rule.h"

extern const tn_onnx_rule tn_reduce_onnx[];

#endif
