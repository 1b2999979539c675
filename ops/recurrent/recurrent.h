/* Recurrent layers, with ONNX's tensors and gate order. Sequences come first: [steps, batch, size].
 */
#ifndef TENON_OPS_RECURRENT_RECURRENT_H
#define TENON_OPS_RECURRENT_RECURRENT_H

#include "runtime/op/catalog.h"

/* All from the bias on are optional. Only lstm has the last two. */
enum {
    TN_RECURRENT_X,
    TN_RECURRENT_W,
    TN_RECURRENT_R,
    TN_RECURRENT_BIAS,
    TN_RECURRENT_LENGTHS,
    TN_RECURRENT_INITIAL_H,
    TN_RECURRENT_INITIAL_C,
    TN_RECURRENT_PEEPHOLES
};
/* A node has all its outputs: two, or for lstm three. */
enum { TN_RECURRENT_Y, TN_RECURRENT_Y_H, TN_RECURRENT_Y_C };

enum {
    TN_RECURRENT_DIRECTION,
    TN_RECURRENT_CLIP,        /* 0 for none */
    TN_RECURRENT_ACTIVATIONS, /* empty for the usual sigmoid and tanh; so are the next two */
    TN_RECURRENT_ACTIVATION_ALPHA,
    TN_RECURRENT_ACTIVATION_BETA,
    TN_LSTM_INPUT_FORGET,
    TN_GRU_LINEAR_BEFORE_RESET = TN_LSTM_INPUT_FORGET
};
enum { TN_FORWARD, TN_REVERSE, TN_BIDIRECTIONAL };
extern const tn_op tn_op_lstm, tn_op_gru;

extern const tn_family tn_recurrent_family;

#endif
