#ifndef TENON_OPS_ATTENTION_ONNX_H
#define TENON_OPS_ATTENTION_ONNX_H

#include "runtime/onnx/rule.h"

extern const tn_onnx_rule tn_attention_onnx[];

/* The ops of the domain com.microsoft. */
void tn_onnx_import_projected_attention(tn_onnx_node *node);
void tn_onnx_import_multi_head_attention(tn_onnx_node *node);
void tn_onnx_import_group_query_attention(tn_onnx_node *node);
void tn_onnx_import_microsoft_rotary(tn_onnx_node *node);

#endif
