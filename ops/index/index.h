/* Ops that pick elements by index. Indices are int32 or int64 and may be negative; kernels check
 * them. */
#ifndef TENON_OPS_INDEX_INDEX_H
#define TENON_OPS_INDEX_INDEX_H

#include "runtime/op/catalog.h"

/* (x, indices) */
enum { TN_GATHER_AXIS };
extern const tn_op tn_op_gather, tn_op_gather_elements;

enum { TN_GATHER_ND_BATCH_DIMS };
extern const tn_op tn_op_gather_nd;

extern const tn_family tn_index_family;

#endif
