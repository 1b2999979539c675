#include "backends/simd/algorithms/rearrange.h"

#include <string.h>

/* The output as lines along `axis`, whose items are `width` floats that stay together. */
typedef struct rearrange_job {
    const simd_rearrangement *copy;
    int axis;
    size_t width;
} rearrange_job;

static bool picks_all(const simd_picks *axis) {
    return axis->kept == axis->input && axis->kept == axis->output;
}

static int64_t picked(const simd_picks *axis, size_t index) {
    if (index - axis->before < axis->kept)
        return (int64_t)(axis->first + index - axis->before);
    return axis->others ? axis->others[index < axis->before ? index : index - axis->kept] : -1;
}

/* NULL if the line is all filler. */
static const char *source_of_line(const rearrange_job *job, size_t line) {
    const simd_picks *axes = job->copy->axes;
    size_t offset = 0, stride = axes[job->axis].input * job->width * sizeof(float);
    for (int axis = job->axis - 1; axis >= 0; axis--) {
        const int64_t index = picked(&axes[axis], line % axes[axis].output);
        if (index < 0)
            return NULL;
        offset += (size_t)index * stride;
        stride *= axes[axis].input;
        line /= axes[axis].output;
    }
    return stride ? (const char *)job->copy->input + offset : NULL;
}

static void fill(float *to, size_t count, float filler) {
    for (size_t i = 0; i < count; i++)
        to[i] = filler;
}

static void copy_items(const rearrange_job *job, const char *from, const int64_t *indices,
                       size_t count, float *to) {
    const size_t width = job->width, bytes = width * sizeof(float);
    if (!indices) {
        fill(to, count * width, job->copy->filler);
        return;
    }
    for (size_t i = 0; i < count; i++, to += width) {
        if (indices[i] < 0)
            fill(to, width, job->copy->filler);
        else if (width == 1) /* a constant size makes this one move */
            memcpy(to, from + (size_t)indices[i] * sizeof(float), sizeof(float));
        else
            memcpy(to, from + (size_t)indices[i] * bytes, bytes);
    }
}

/* Writes the items [begin, end) of the line that starts at `to`. */
static void copy_line(const rearrange_job *job, const char *from, size_t begin, size_t end,
                      float *to) {
    const simd_picks *axis = &job->copy->axes[job->axis];
    const size_t width = job->width, bytes = width * sizeof(float);
    const size_t head = simd_min(simd_max(begin, axis->before), end);
    const size_t tail = simd_min(simd_max(head, axis->before + axis->kept), end);
    if (begin < head) {
        copy_items(job, from, axis->others ? axis->others + begin : NULL, head - begin,
                   to + begin * width);
    }
    if (head < tail) {
        memcpy(to + head * width, from + (axis->first + head - axis->before) * bytes,
               (tail - head) * bytes);
    }
    if (tail < end) {
        copy_items(job, from, axis->others ? axis->others + (tail - axis->kept) : NULL, end - tail,
                   to + tail * width);
    }
}

static void copy_share(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const rearrange_job *job = argument;
    const size_t length = job->copy->axes[job->axis].output;
    size_t line = (size_t)begin / length, first = (size_t)begin % length;
    for (; line * length < (size_t)end; line++, first = 0) {
        const size_t last = simd_min(length, (size_t)end - line * length);
        const char *from = source_of_line(job, line);
        float *to = job->copy->out + line * length * job->width;
        if (from)
            copy_line(job, from, first, last, to);
        else
            copy_items(job, NULL, NULL, last - first, to + first * job->width);
    }
}

void simd_rearrange(const simd_rearrangement *copy, int threads) {
    if (copy->rank == 0) {
        memcpy(copy->out, copy->input, sizeof(float));
        return;
    }
    rearrange_job job = {copy, copy->rank - 1, 1};
    while (job.axis > 0 && picks_all(&copy->axes[job.axis]))
        job.width *= copy->axes[job.axis--].output;
    size_t items = 1;
    for (int axis = 0; axis <= job.axis; axis++)
        items *= copy->axes[axis].output;
    simd_parallel_for(threads, items, job.width, copy_share, &job);
}
