/* The oracle: every op, plain, scalar and on one thread.
 *
 * One loop serves all dtypes. It loads a run of elements as doubles, or as int64 for integers,
 * computes on those, and stores them back. */
#ifndef TENON_BACKENDS_REFERENCE_REFERENCE_H
#define TENON_BACKENDS_REFERENCE_REFERENCE_H

#include "ops/elementwise/activation.h"
#include "runtime/backend/backend.h"

extern const tn_backend tn_reference_backend;

extern const tn_kernel tn_reference_attention[];
extern const tn_kernel tn_reference_binary[];
extern const tn_kernel tn_reference_chain[];
extern const tn_kernel tn_reference_convolution[];
extern const tn_kernel tn_reference_elementwise[];
extern const tn_kernel tn_reference_generate[];
extern const tn_kernel tn_reference_image[];
extern const tn_kernel tn_reference_index[];
extern const tn_kernel tn_reference_layout[];
extern const tn_kernel tn_reference_linear[];
extern const tn_kernel tn_reference_normalize[];
extern const tn_kernel tn_reference_padding[];
extern const tn_kernel tn_reference_quantize[];
extern const tn_kernel tn_reference_random[];
extern const tn_kernel tn_reference_recurrent[], tn_reference_recurrent_gradient[];
extern const tn_kernel tn_reference_reduce[];
extern const tn_kernel tn_reference_resize[];
extern const tn_kernel tn_reference_select[];
extern const tn_kernel tn_reference_sequence[];
extern const tn_kernel tn_reference_signal[];
extern const tn_kernel tn_reference_train[];
extern const tn_kernel tn_reference_window[];

/* Elements offset, offset + step, ... of a tensor, converted as by tn_load_double and its kin. */
void tn_load_doubles(const tn_tensor *tensor, int64_t offset, int64_t step, int64_t count,
                     double *values);
void tn_load_ints(const tn_tensor *tensor, int64_t offset, int64_t step, int64_t count,
                  int64_t *values);
void tn_store_doubles(const tn_tensor *tensor, int64_t offset, int64_t step, int64_t count,
                      const double *values);
void tn_store_ints(const tn_tensor *tensor, int64_t offset, int64_t step, int64_t count,
                   const int64_t *values);

/* One element, with no call for float32, which must be aligned. */
static inline double tn_real_at(const tn_tensor *tensor, int64_t index) {
    return tensor->dtype == TENON_FLOAT32 ? ((const float *)tensor->data)[index]
                                          : tn_load_double(tensor->dtype, tensor->data, index);
}

enum { TN_RUN_LENGTH = 256, TN_WALK_OPERANDS = 5 };

/* The length of the run that starts `done` elements into `count`. */
static inline int tn_run_length(int64_t done, int64_t count) {
    return count - done < TN_RUN_LENGTH ? (int)(count - done) : TN_RUN_LENGTH;
}

/* Visits a shape in row-major order, in runs of at most TN_RUN_LENGTH elements, and follows
 * operands that have strides of their own:
 *
 *     tn_walk walk = tn_walk_over(output);
 *     tn_walk_follow_broadcast(&walk, x);
 *     while (tn_walk_next(&walk))
 *         for (int i = 0; i < walk.length; i++)
 *             output[walk.position + i] = x[walk.offset[0] + i * walk.step[0]]; */
typedef struct tn_walk {
    /* The current run. Operands are numbered in the order in which they were added. */
    int64_t position;
    int length;
    int64_t offset[TN_WALK_OPERANDS], step[TN_WALK_OPERANDS];

    int rank, operand_count;
    int64_t count, dims[TN_MAX_RANK], index[TN_MAX_RANK];
    int64_t strides[TN_WALK_OPERANDS][TN_MAX_RANK];
} tn_walk;

tn_walk tn_walk_over(const tn_tensor *shape);
/* `strides` has one entry per axis of the shape; it may be 0 or negative. */
void tn_walk_follow(tn_walk *walk, int64_t offset, const int64_t *strides);
void tn_walk_follow_broadcast(tn_walk *walk, const tn_tensor *operand);
bool tn_walk_next(tn_walk *walk);

/* The current run of an operand that the walk follows. */
static inline void tn_walk_load_doubles(const tn_walk *walk, int operand, const tn_tensor *tensor,
                                        double *values) {
    tn_load_doubles(tensor, walk->offset[operand], walk->step[operand], walk->length, values);
}

static inline void tn_walk_load_ints(const tn_walk *walk, int operand, const tn_tensor *tensor,
                                     int64_t *values) {
    tn_load_ints(tensor, walk->offset[operand], walk->step[operand], walk->length, values);
}

/* A tensor as `count` lines of `length` elements, `step` apart, along one axis. */
typedef struct tn_lines {
    int64_t count, length, step;
} tn_lines;

tn_lines tn_lines_along(const tn_tensor *tensor, int64_t axis);

static inline int64_t tn_line_start(tn_lines lines, int64_t line) {
    return line / lines.step * lines.step * lines.length + line % lines.step;
}

/* NaN wins. With no branch, so that a loop of these vectorises. */
static inline double tn_larger(double best, double x) {
    return ((x > best) | (x != x)) ? x : best;
}

/* Of two loaded integers, given that uint64 travels in int64's bits. */
static inline bool tn_int_less(tenon_dtype dtype, int64_t a, int64_t b) {
    return dtype == TENON_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

void tn_reference_softmax(double *values, int64_t count);
double tn_reference_activate(tn_activation activation, double x);

/* Ends fc and conv: writes activation(sums + addend) to the call's output. `product` is the shape
 * of `sums`, which include the bias. */
void tn_reference_epilogue(const tn_call *call, const tn_tensor *product, const double *sums);

#endif
