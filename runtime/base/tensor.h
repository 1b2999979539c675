/* Dtypes, shapes, and the plain description of a tensor that ops and kernels work on. */
#ifndef TENON_RUNTIME_BASE_TENSOR_H
#define TENON_RUNTIME_BASE_TENSOR_H

#include "runtime/base/memory.h"

enum { TN_MAX_RANK = 10 };

/* Dense and row-major. Before planning, the rank or any dimension may be TENON_DYNAMIC, and `data`
 * is NULL unless the elements are known. An absent optional tensor has TENON_NO_DTYPE. */
typedef struct tn_tensor {
    tenon_dtype dtype;
    int rank;
    int64_t dims[TN_MAX_RANK];
    void *data;
} tn_tensor;

/* Sets of dtypes. */
#define TN_DTYPE_BIT(dtype) (1U << (dtype))
#define TN_FLOAT_DTYPES                                                                            \
    (TN_DTYPE_BIT(TENON_FLOAT16) | TN_DTYPE_BIT(TENON_BFLOAT16) | TN_DTYPE_BIT(TENON_FLOAT32) |    \
     TN_DTYPE_BIT(TENON_FLOAT64))
#define TN_SIGNED_DTYPES                                                                           \
    (TN_DTYPE_BIT(TENON_INT8) | TN_DTYPE_BIT(TENON_INT16) | TN_DTYPE_BIT(TENON_INT32) |            \
     TN_DTYPE_BIT(TENON_INT64))
#define TN_UNSIGNED_DTYPES                                                                         \
    (TN_DTYPE_BIT(TENON_UINT8) | TN_DTYPE_BIT(TENON_UINT16) | TN_DTYPE_BIT(TENON_UINT32) |         \
     TN_DTYPE_BIT(TENON_UINT64))
#define TN_INTEGER_DTYPES (TN_SIGNED_DTYPES | TN_UNSIGNED_DTYPES)
#define TN_NUMBER_DTYPES (TN_FLOAT_DTYPES | TN_INTEGER_DTYPES)
#define TN_ALL_DTYPES (TN_NUMBER_DTYPES | TN_DTYPE_BIT(TENON_BOOL))
#define TN_FLOAT32_ONLY TN_DTYPE_BIT(TENON_FLOAT32)

static inline bool tn_dtype_in(tenon_dtype dtype, uint32_t dtypes) {
    return (unsigned)dtype < 32 && (dtypes & TN_DTYPE_BIT(dtype));
}

/* 0 and "none" for what is not a dtype; TENON_NO_DTYPE for what is not a name. */
size_t tn_dtype_size(tenon_dtype dtype);
const char *tn_dtype_name(tenon_dtype dtype);
tenon_dtype tn_dtype_from_name(const char *name);

/* Conversions between dtypes, for code that serves them all. Elements may be unaligned. Storing
 * rounds to nearest for floats; a double stored as an integer is truncated and clamped (NaN gives
 * 0), and an integer stored as a narrower one wraps. uint64 travels in int64's bits. */
double tn_load_double(tenon_dtype dtype, const void *data, int64_t index);
int64_t tn_load_int(tenon_dtype dtype, const void *data, int64_t index);
void tn_store_double(tenon_dtype dtype, void *data, int64_t index, double value);
void tn_store_int(tenon_dtype dtype, void *data, int64_t index, int64_t value);

/* The product of dims[begin, end); TENON_DYNAMIC if one of them is. */
static inline int64_t tn_dims_product(const tn_tensor *tensor, int begin, int end) {
    int64_t product = 1;
    for (int axis = begin; axis < end; axis++) {
        if (tensor->dims[axis] < 0)
            return TENON_DYNAMIC;
        product *= tensor->dims[axis];
    }
    return product;
}

/* TENON_DYNAMIC unless the whole shape is known. */
static inline int64_t tn_element_count(const tn_tensor *tensor) {
    return tensor->rank < 0 ? TENON_DYNAMIC : tn_dims_product(tensor, 0, tensor->rank);
}

/* 0 unless the whole shape is known. */
size_t tn_tensor_bytes(const tn_tensor *tensor);

/* Fails for a tensor too large to exist. After it passes, no product of dimensions overflows. */
tenon_status tn_tensor_check_size(const tn_tensor *tensor);
/* Validates a dtype and a shape that come from outside, and gives them to `tensor`. */
tenon_status tn_tensor_init(tn_tensor *tensor, tenon_dtype dtype, int rank, const int64_t *dims,
                            bool may_be_dynamic);

bool tn_same_shape(const tn_tensor *a, const tn_tensor *b);
void tn_copy_shape(tn_tensor *to, const tn_tensor *from);
/* In elements. */
void tn_dense_strides(const tn_tensor *tensor, int64_t strides[TN_MAX_RANK]);

/* For messages: `tn_describe(x).text` is like "float32[2, ?, 4]" until the statement ends. */
typedef struct tn_description {
    char text[16 + 22 * TN_MAX_RANK];
} tn_description;
tn_description tn_describe(const tn_tensor *tensor);

#endif
