#include "runtime/base/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

size_t tn_tensor_bytes(const tn_tensor *tensor) {
    int64_t count = tn_element_count(tensor);
    return count < 0 ? 0 : (size_t)count * tn_dtype_size(tensor->dtype);
}

tenon_status tn_tensor_check_size(const tn_tensor *tensor) {
    /* Zeros are left out, since kernels also multiply the other dimensions of an empty tensor. */
    double bytes = (double)tn_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->dims[axis] > 0)
            bytes *= (double)tensor->dims[axis];
    if (bytes > (double)TN_MAX_BYTES)
        return tn_invalid("a tensor of %s is too large", tn_describe(tensor).text);
    return TENON_OK;
}

tenon_status tn_tensor_init(tn_tensor *tensor, tenon_dtype dtype, int rank, const int64_t *dims,
                            bool may_be_dynamic) {
    int least = may_be_dynamic ? TENON_DYNAMIC : 0;
    if (!tn_dtype_in(dtype, TN_ALL_DTYPES))
        return tn_invalid("%d is not a dtype", (int)dtype);
    if (rank < least || rank > TN_MAX_RANK)
        return tn_invalid("the rank is %d; it must be from 0 to %d", rank, TN_MAX_RANK);
    if (rank > 0 && !dims)
        return tn_invalid("the rank is %d, but dims is NULL", rank);
    *tensor = (tn_tensor){.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < least)
            return tn_invalid("dimension %d is negative: %" PRId64, axis, dims[axis]);
        tensor->dims[axis] = dims[axis];
    }
    return tn_tensor_check_size(tensor);
}

bool tn_same_shape(const tn_tensor *a, const tn_tensor *b) {
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

void tn_copy_shape(tn_tensor *to, const tn_tensor *from) {
    to->rank = from->rank;
    memmove(to->dims, from->dims, sizeof to->dims);
}

void tn_dense_strides(const tn_tensor *tensor, int64_t strides[TN_MAX_RANK]) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= tensor->dims[axis];
    }
}

tn_description tn_describe(const tn_tensor *tensor) {
    tn_description description;
    char *next = description.text;
    const char *end = next + sizeof description.text;
    next += snprintf(next, (size_t)(end - next), "%s[%s", tn_dtype_name(tensor->dtype),
                     tensor->rank < 0 ? "..." : "");
    for (int axis = 0; axis < tensor->rank; axis++) {
        const char *comma = axis ? ", " : "";
        if (tensor->dims[axis] < 0)
            next += snprintf(next, (size_t)(end - next), "%s?", comma);
        else
            next += snprintf(next, (size_t)(end - next), "%s%" PRId64, comma, tensor->dims[axis]);
    }
    memcpy(next, "]", sizeof "]");
    return description;
}
