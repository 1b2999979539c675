/* The end of fc and conv, for backends whose library gives them the bare product. */
#ifndef TENON_BACKENDS_COMMON_FINISH_H
#define TENON_BACKENDS_COMMON_FINISH_H

#include "runtime/backend/backend.h"

/* What the library has applied already. */
enum { TN_BIAS_DONE = 1 << 0, TN_ACTIVATION_DONE = 1 << 1 };

/* A product that its addend enlarges cannot be computed in the output. It takes this many bytes at
 * the start of the scratch memory: a multiple of TN_ALIGNMENT, and 0 for any other product. */
size_t tn_product_scratch_bytes(const tn_call *call, const tn_tensor *product);
/* Where to compute a product of this shape. */
void *tn_product_memory(const tn_launch *launch, const tn_tensor *product);

/* Sets the output, which is float32 or float64, to activation(product + bias + addend). The bias
 * runs along the product's `bias_axis`. */
void tn_finish_product(const tn_launch *launch, const tn_tensor *product, int bias_axis,
                       unsigned done);

#endif
