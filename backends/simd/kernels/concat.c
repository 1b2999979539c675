/* concat and split: one pass along the whole tensor, which threads share evenly. */
#include "backends/simd/kernels/kernels.h"
#include "ops/layout/layout.h"
#include "ops/shapes.h"

#include <string.h>

typedef struct parts_job {
    const tn_tensor *whole, *parts;
    int count, axis;
    bool joins;
    size_t inner; /* floats for each index along the axis */
} parts_job;

static void move_parts(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const parts_job *job = argument;
    const size_t length = (size_t)job->whole->dims[job->axis] * job->inner;
    for (size_t row = (size_t)begin / length, start = row * length; start < (size_t)end; row++) {
        for (int i = 0; i < job->count; i++) {
            const size_t width = (size_t)job->parts[i].dims[job->axis] * job->inner;
            const size_t first = simd_max(start, (size_t)begin);
            const size_t last = simd_min(start + width, (size_t)end);
            if (first < last) {
                float *whole = (float *)job->whole->data + first;
                float *part = (float *)job->parts[i].data + row * width + (first - start);
                memcpy(job->joins ? whole : part, job->joins ? part : whole,
                       (last - first) * sizeof(float));
            }
            start += width;
        }
    }
}

static tenon_status run_parts(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const bool joins = call->op == &tn_op_concat;
    parts_job job = {.whole = joins ? call->outputs : call->inputs,
                     .parts = joins ? call->inputs : call->outputs,
                     .count = joins ? call->input_count : call->output_count,
                     .joins = joins};
    job.axis = tn_axis(joins ? call->attrs[TN_CONCAT_AXIS].i : call->attrs[TN_SPLIT_AXIS].i,
                       job.whole->rank);
    job.inner = (size_t)tn_dims_product(job.whole, job.axis + 1, job.whole->rank);
    simd_parallel_for(launch->threads, simd_count(job.whole), 1, move_parts, &job);
    return TENON_OK;
}

const tn_kernel simd_concat_kernels[] = {
    {.op = "concat", .dtypes = TN_FLOAT32_ONLY, .run = run_parts},
    {.op = "split", .dtypes = TN_FLOAT32_ONLY, .run = run_parts},
    {0},
};
