#ifndef TENON_OPS_RECURRENT_ONNX_H
#define TENON_OPS_RECURRENT_ONNX_H

#include "runtime/onnx/rule.h"

/* For a node whose rule has the op lstm, gru or rnn. */
void tn_onnx_import_recurrent(tn_onnx_node *node);

#endif
