/* How fc and conv end: activation(product + bias + addend). Usually the addend has the product's
 * shape, and all of it happens as each tile is stored. Any other addend takes further passes. */
#ifndef TENON_SIMD_PRODUCT_H
#define TENON_SIMD_PRODUCT_H

#include "backends/simd/algorithms/walk.h"
#include "backends/simd/kernels/kernels.h"
#include "runtime/base/float_mode.h"

typedef struct simd_ending {
    bool broadcasts;
    size_t product_scratch; /* with `broadcasts`, where the product waits */
    simd_walk walk;
} simd_ending;

simd_ending simd_plan_ending(tn_launch *launch, const tn_tensor *product);
/* The epilogue to compute the product with, and where to put it. */
float *simd_begin_product(const tn_launch *launch, const simd_ending *ending,
                          simd_epilogue *epilogue);
void simd_end_product(const tn_launch *launch, const simd_ending *ending);

#endif
