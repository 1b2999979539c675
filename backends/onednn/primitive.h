/* oneDNN's primitives behind one interface for versions 2 and 3. */
#ifndef TENON_BACKENDS_ONEDNN_PRIMITIVE_H
#define TENON_BACKENDS_ONEDNN_PRIMITIVE_H

#include "ops/window/window.h"
#include "runtime/backend/plugin.h"

#include <oneapi/dnnl/dnnl.h>

#if DNNL_VERSION_MAJOR < 3
typedef const dnnl_memory_desc_t *dnn_layout;
#else
typedef const_dnnl_memory_desc_t dnn_layout;
#endif

/* A tensor as oneDNN sees it: `layout` if that is set, else `dims` by `strides`. One that is all
 * zeros is absent. */
typedef struct dnn_view {
    int rank;
    dnnl_dims_t dims, strides;
    bool any_order; /* oneDNN chooses, whatever the strides */
    bool bf16;      /* rather than float32 */
    dnn_layout layout;
} dnn_view;

dnn_view dnn_dense_view(int rank, const int64_t *dims);

typedef enum dnn_kind { DNN_REORDER, DNN_MATMUL, DNN_CONVOLUTION, DNN_POOLING } dnn_kind;

typedef struct dnn_post_op {
    dnnl_alg_kind_t algorithm; /* 0 for none */
    float alpha, beta;
} dnn_post_op;

typedef struct dnn_problem {
    dnn_kind kind;
    int threads;
    dnn_view source, weights, bias, result;
    dnn_post_op post_op;
    dnnl_alg_kind_t pooling;
    /* oneDNN counts a dilation as the gap between taps. */
    dnnl_dims_t kernel, strides, gaps, pad_begin, pad_end;
} dnn_problem;

/* Has oneDNN choose an implementation, which is cheap: no code is generated yet. */
tenon_status dnn_describe(const dnn_problem *problem, dnnl_primitive_desc_t *description);
/* Both live as long as the description. `argument` is like DNNL_ARG_WEIGHTS. */
const char *dnn_implementation(const_dnnl_primitive_desc_t description);
dnn_layout dnn_argument_layout(const_dnnl_primitive_desc_t description, int argument);

typedef struct dnn_operands {
    const void *source, *weights, *bias;
    void *result, *scratch;
} dnn_operands;
enum { DNN_OPERAND_COUNT = 5 };

/* A primitive that is ready to run on any addresses, on one thread at a time. Starts zeroed, and
 * is released whether or not it could be built. */
typedef struct dnn_step {
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    dnnl_memory_t memories[DNN_OPERAND_COUNT];
    int threads;
    size_t scratch_bytes;
} dnn_step;

tenon_status dnn_step_build(dnn_step *step, const dnn_problem *problem);
tenon_status dnn_step_run(const dnn_step *step, dnn_operands operands);
void dnn_step_release(dnn_step *step);

/* How many of the launch's threads can be had, and are worth waking for this much work. */
int dnn_useful_threads(const tn_launch *launch, double multiply_adds);

/* Whether the launch allows bfloat16, and oneDNN has primitives for that. */
bool dnn_may_use_bf16(const tn_launch *launch);

/* Set by dnn_start. */
extern dnnl_engine_t dnn_engine;
tenon_status dnn_start(tn_backend_facts *facts);
void dnn_trim(void);
/* Turns oneDNN's status into tenon's; `action` completes "oneDNN cannot". */
tenon_status dnn_check(dnnl_status_t status, const char *action);

#endif
