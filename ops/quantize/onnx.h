#ifndef TENON_OPS_QUANTIZE_ONNX_H
#define TENON_OPS_QUANTIZE_ONNX_H

#include "runtime/onnx/rule.h"

extern const tn_onnx_rule tn_quantize_onnx[];

/* The zero may be left out. */
int tn_spell_dequantize(tn_emitter *emit, int x, int scale, int zero);

void tn_onnx_import_matmul_nbits(tn_onnx_node *node);
void tn_onnx_import_quantized_lstm(tn_onnx_node *node);

#endif
