/* ONNX's If, Loop and Scan, as the runtime's if and loop. */
#ifndef TENON_OPS_CONTROL_CONTROL_H
#define TENON_OPS_CONTROL_CONTROL_H

#include "runtime/op/catalog.h"

extern const tn_family tn_control_family;

#endif
