/* Moving elements of any dtype, at any address, without looking at them. */
#ifndef TENON_BACKENDS_REFERENCE_MOVE_H
#define TENON_BACKENDS_REFERENCE_MOVE_H

#include "backends/reference/reference.h"

#include <inttypes.h>
#include <string.h>

/* For loops that would spend their time asking for the size of the dtype. */
static inline void tn_move_sized(int64_t size, void *to, int64_t to_offset, const void *from,
                                 int64_t from_offset, int64_t count) {
    char *target = (char *)to + to_offset * size;
    const char *source = (const char *)from + from_offset * size;
    /* A constant size makes the copy of one element one move. */
    if (count * size == 4)
        memcpy(target, source, 4);
    else
        memcpy(target, source, (size_t)(count * size));
}

/* Both tensors have one dtype. An empty one may have no data. */
static inline void tn_move(const tn_tensor *to, int64_t to_offset, const tn_tensor *from,
                           int64_t from_offset, int64_t count) {
    if (count > 0)
        tn_move_sized((int64_t)tn_dtype_size(to->dtype), to->data, to_offset, from->data,
                      from_offset, count);
}

/* Zero has no bits set in any dtype. */
static inline void tn_clear(const tn_tensor *tensor, int64_t offset, int64_t count) {
    int64_t size = (int64_t)tn_dtype_size(tensor->dtype);
    if (count > 0)
        memset((char *)tensor->data + offset * size, 0, (size_t)(count * size));
}

/* Repeats the first element of `value`, or zero if that is NULL. */
static inline void tn_fill(const tn_tensor *tensor, int64_t offset, int64_t count,
                           const tn_tensor *value) {
    if (!value || count == 0) {
        tn_clear(tensor, offset, count);
        return;
    }
    tn_move(tensor, offset, value, 0, 1);
    for (int64_t done = 1; done < count; done *= 2)
        tn_move(tensor, offset + done, tensor, offset, done < count - done ? done : count - done);
}

/* Checks an index into an axis of `size`, and counts a negative one from the end. */
static inline tenon_status tn_resolve_index(int64_t size, int64_t *index) {
    if (*index < -size || *index >= size)
        return tn_invalid("index %" PRId64 " is out of range for an axis of size %" PRId64, *index,
                          size);
    *index += *index < 0 ? size : 0;
    return TENON_OK;
}

static inline tenon_status tn_load_index(const tn_tensor *indices, int64_t position, int64_t size,
                                         int64_t *index) {
    *index = tn_load_int(indices->dtype, indices->data, position);
    return tn_resolve_index(size, index);
}

/* Reads the length of a sequence that has room for `steps`, or fails. */
static inline tenon_status tn_load_length(const tn_tensor *lengths, int64_t position, int64_t steps,
                                          int64_t *length) {
    *length = tn_load_int(lengths->dtype, lengths->data, position);
    if (*length < 0 || *length > steps)
        return tn_invalid("a sequence's length is %" PRId64 "; it must be from 0 to %" PRId64,
                          *length, steps);
    return TENON_OK;
}

#endif
