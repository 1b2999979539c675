/* Inputs that hold indices, or short lists of whole numbers such as shapes and axes. */
#ifndef TENON_OPS_LISTS_H
#define TENON_OPS_LISTS_H

#include "ops/shapes.h"

#define TN_INDEX_DTYPES (TN_DTYPE_BIT(TENON_INT32) | TN_DTYPE_BIT(TENON_INT64))

/* Fails unless each of the set of `inputs` is int32, int64 or absent. */
tenon_status tn_check_index_inputs(const tn_call *call, uint32_t inputs);
/* A dtype rule: all but input 0 hold indices. */
tenon_status tn_infer_index_dtypes(const tn_call *call);

typedef struct tn_list {
    int count;  /* 0 for an absent input; TENON_DYNAMIC if not yet known */
    bool known; /* whether `items` is filled in */
    int64_t items[2 * TN_MAX_RANK];
} tn_list;

/* Reads a shape input of rank 0 or 1 and at most `most` items. `name` is for messages. */
tenon_status tn_read_list(const tn_call *call, int input, const char *name, int most,
                          tn_list *list);
/* Makes known axes non-negative, and fails on one that is out of range or repeated. `mask` gets a
 * bit for each, unless it is NULL. */
tenon_status tn_resolve_axis_list(tn_list *axes, int rank, uint32_t *mask);
/* Reads and resolves an optional list of axes of input 0. Absent, it is the first `otherwise`. */
tenon_status tn_read_axes(const tn_call *call, int input, int otherwise, tn_list *axes);
/* Reads a list of sizes as the shape of `shape`, with what is unknown left dynamic. */
tenon_status tn_read_shape(const tn_call *call, int input, const char *name, tn_tensor *shape);
/* Fails unless an input is absent or can have exactly one element. */
tenon_status tn_check_scalar(const tn_call *call, int input, const char *name);
/* Reads a shape input of one number, which must be `least` or more. TENON_DYNAMIC if it is absent
 * or not yet known. */
tenon_status tn_read_count(const tn_call *call, int input, const char *name, int least,
                           int64_t *count);

/* Gives `tensor` a rank, which may be dynamic, and dimensions that all are. */
void tn_forget_dims(tn_tensor *tensor, int rank);
/* Adds the dimensions [begin, end) of `from` after those that `to` has. */
tenon_status tn_append_dims(tn_tensor *to, const tn_tensor *from, int begin, int end);
/* Fails unless an input is absent or can have this shape, in which anything may be dynamic. */
tenon_status tn_check_shape(const tn_call *call, int input, const char *name, tn_tensor wanted);
#define TN_SHAPE(...)                                                                              \
    ((tn_tensor){.rank = TN_COUNT_OF(((int64_t[]){__VA_ARGS__})), .dims = {__VA_ARGS__}})

#endif
