/* How close a kernel must come to `reference`. */
#ifndef TENON_TESTS_KERNELS_COMPARE_H
#define TENON_TESTS_KERNELS_COMPARE_H

#include "runtime/op/op.h"

/* Integers, NaNs and infinities must match exactly. Other values may differ by the dtype's
 * tolerance, times `slack`, relative to the expected value plus the tensor's scale. */
tenon_status compare_tensors(const tn_op *op, const tn_tensor *got, const tn_tensor *expected,
                             double slack);

#endif
