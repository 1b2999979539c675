#include "backends/common/finish.h"

#include "ops/elementwise/activation.h"
#include "ops/shapes.h"
#include "runtime/base/parallel.h"

#include <math.h>
#include <string.h>

/* A span takes several passes, so it is short enough to stay in the nearest cache. */
enum { SPAN_ELEMENTS = 512, ELEMENTS_PER_THREAD = 16384 };
enum { PRODUCT, BIAS, ADDEND, OPERAND_COUNT };

/* Axes run from the innermost outwards. An operand with nothing to add has no data. */
typedef struct finish_job {
    void *out;
    tenon_dtype dtype;
    tn_activation activation;
    int rank;
    int64_t dims[TN_MAX_RANK];
    const void *data[OPERAND_COUNT];
    int64_t strides[OPERAND_COUNT][TN_MAX_RANK];
} finish_job;

typedef struct operand_span {
    const void *data;
    int64_t offset;
    bool repeats;
} operand_span;

#define SQRT_HALF 0.70710678118654752

static double normal_cdf(double x) {
    return (1 + erf(x * SQRT_HALF)) / 2;
}

/* Abramowitz and Stegun's 7.1.28, which is good to 3e-7. Unlike erff, it vectorises. */
static inline float normal_cdff(float x) {
    float z = fabsf(x) * (float)SQRT_HALF;
    float root = 0.0001520143F + z * (0.0002765672F + z * 0.0000430638F);
    root = 1 + z * (0.0705230784F + z * (0.0422820123F + z * (0.0092705272F + z * root)));
    float square = root * root, fourth = square * square, eighth = fourth * fourth;
    return 0.5F + copysignf(0.5F - 0.5F / (eighth * eighth), x);
}

#define REAL float
#define TYPED(name) name##f
#include "backends/common/finish_span.inc"
#undef REAL
#undef TYPED

#define REAL double
#define TYPED(name) name
// NOLINTNEXTLINE(readability-duplicate-include)
#include "backends/common/finish_span.inc"

static void finish_range(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const finish_job *job = argument;
    while (begin < end) {
        operand_span operands[OPERAND_COUNT];
        for (int i = 0; i < OPERAND_COUNT; i++)
            operands[i] = (operand_span){job->data[i], 0, job->strides[i][0] == 0};
        int64_t rest = begin, count = job->dims[0] - begin % job->dims[0];
        for (int axis = 0; axis < job->rank; rest /= job->dims[axis++])
            for (int i = 0; i < OPERAND_COUNT; i++)
                operands[i].offset += rest % job->dims[axis] * job->strides[i][axis];
        count = count < end - begin ? count : end - begin;
        count = count < SPAN_ELEMENTS ? count : SPAN_ELEMENTS;
        (job->dtype == TENON_FLOAT32 ? finish_spanf : finish_span)(job, operands, begin, count);
        begin += count;
    }
}

/* Joins the axes that every operand crosses in one stride, which makes spans long. */
static void merge_axes(finish_job *job, const tn_tensor *out,
                       int64_t strides[OPERAND_COUNT][TN_MAX_RANK]) {
    job->dims[0] = 1;
    for (int axis = out->rank - 1; axis >= 0; axis--) {
        if (out->dims[axis] == 1)
            continue;
        int last = job->rank - 1;
        bool joins = last >= 0;
        for (int i = 0; joins && i < OPERAND_COUNT; i++)
            joins = strides[i][axis] == job->strides[i][last] * job->dims[last];
        if (joins) {
            job->dims[last] *= out->dims[axis];
            continue;
        }
        for (int i = 0; i < OPERAND_COUNT; i++)
            job->strides[i][job->rank] = strides[i][axis];
        job->dims[job->rank++] = out->dims[axis];
    }
}

size_t tn_product_scratch_bytes(const tn_call *call, const tn_tensor *product) {
    int64_t count = tn_element_count(product);
    if (count == tn_element_count(&call->outputs[0]))
        return 0;
    return tn_align_up((size_t)count * tn_dtype_size(call->outputs[0].dtype));
}

void *tn_product_memory(const tn_launch *launch, const tn_tensor *product) {
    return tn_product_scratch_bytes(&launch->call, product) ? launch->scratch
                                                            : launch->call.outputs[0].data;
}

void tn_finish_product(const tn_launch *launch, const tn_tensor *product, int bias_axis,
                       unsigned done) {
    const tn_call *call = &launch->call;
    const tn_tensor *out = &call->outputs[0];
    const tn_tensor *bias = tn_optional_input(call, TN_PRODUCT_BIAS);
    const tn_tensor *addend = tn_optional_input(call, TN_PRODUCT_ADDEND);
    finish_job job = {.out = out->data, .dtype = out->dtype};
    int64_t strides[OPERAND_COUNT][TN_MAX_RANK] = {{0}};
    if (!(done & TN_ACTIVATION_DONE))
        job.activation = tn_call_activation(call);
    if (tn_product_scratch_bytes(call, product)) {
        job.data[PRODUCT] = launch->scratch;
        tn_broadcast_strides(product, out->rank, strides[PRODUCT]);
    }
    if (bias && !(done & TN_BIAS_DONE)) {
        job.data[BIAS] = bias->data;
        strides[BIAS][out->rank - product->rank + bias_axis] = tn_element_count(bias) > 1;
    }
    if (addend) {
        job.data[ADDEND] = addend->data;
        tn_broadcast_strides(addend, out->rank, strides[ADDEND]);
    }
    if (!job.data[BIAS] && !addend && job.activation.kind == TN_ACTIVATION_NONE)
        return;
    merge_axes(&job, out, strides);
    tn_parallel_for(launch->threads, tn_element_count(out), ELEMENTS_PER_THREAD, finish_range,
                    &job);
}
