#include "tests/kernels/compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define mismatch(...) tn_fail(TENON_RUNTIME_ERROR, __VA_ARGS__)

static double tolerance_of(tenon_dtype dtype) {
    switch (dtype) {
    case TENON_FLOAT64:
        return 1e-14;
    case TENON_FLOAT32:
        return 2e-6;
    case TENON_FLOAT16:
        return 1e-3;
    default:
        return 8e-3;
    }
}

/* A sum that cancels keeps the rounding errors of its terms, which the largest result stands for.
 * In an elementwise op, a large neighbour is no excuse. */
static double scale_of(const tn_op *op, const tn_tensor *expected) {
    double largest = 0;
    for (int64_t i = 0, count = tn_element_count(expected); i < count; i++) {
        double size = fabs(tn_load_double(expected->dtype, expected->data, i));
        largest = isfinite(size) && size > largest ? size : largest;
    }
    return op->flags & TN_OP_ELEMENTWISE ? fmin(largest, 0.25) : largest;
}

tenon_status compare_tensors(const tn_op *op, const tn_tensor *got, const tn_tensor *expected,
                             double slack) {
    tenon_dtype dtype = expected->dtype;
    if (!tn_same_shape(got, expected))
        return mismatch("it gave %s, not %s", tn_describe(got).text, tn_describe(expected).text);
    if (memcmp(got->data, expected->data, tn_tensor_bytes(expected)) == 0)
        return TENON_OK;
    if (!tn_dtype_in(dtype, TN_FLOAT_DTYPES)) {
        size_t byte = 0;
        while (((const char *)got->data)[byte] == ((const char *)expected->data)[byte])
            byte++;
        int64_t i = (int64_t)(byte / tn_dtype_size(dtype));
        return mismatch("element %" PRId64 " is %" PRId64 ", not %" PRId64, i,
                        tn_load_int(dtype, got->data, i), tn_load_int(dtype, expected->data, i));
    }
    double tolerance = tolerance_of(dtype) * slack, scale = scale_of(op, expected);
    for (int64_t i = 0, count = tn_element_count(expected); i < count; i++) {
        double a = tn_load_double(dtype, got->data, i),
               b = tn_load_double(dtype, expected->data, i);
        bool close = isfinite(b) ? fabs(a - b) <= tolerance * (fabs(b) + scale)
                                 : a == b || (isnan(a) && isnan(b));
        if (!close)
            return mismatch("element %" PRId64 " is %.9g, not %.9g (the scale is %.3g)", i, a, b,
                            scale);
    }
    return TENON_OK;
}
