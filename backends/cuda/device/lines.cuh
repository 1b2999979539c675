/* Kernels that work along lines. All but the scan give each line a block. A thread writes only
 * elements that it alone reads, so the output may lie over the input. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_LINES_CUH
#define TENON_BACKENDS_CUDA_DEVICE_LINES_CUH

#include "backends/cuda/device/common.cuh"

/* fmaf, so that each pass rounds a score in the same way. */
DEVICE float score(const cuda_softmax &job, const offsets<2> &start, int64_t i) {
    return fmaf(job.scale, job.x[start.of[0] + i * job.step],
                job.mask ? job.mask[start.of[1] + i * job.mask_step] : 0.0F);
}

__global__ void tenon_softmax(const cuda_softmax job) {
    FOR_EACH_LINE(line, job.lines.count) {
        offsets<2> start = locate<2>(job.lines, line);
        float largest = fold_line(CUDA_FOLD_MAX, -INFINITY, job.length,
                                  [&](int64_t i) { return score(job, start, i); });
        float total =
            sum_line(job.length, [&](int64_t i) { return expf(score(job, start, i) - largest); });
        FOR_EACH_TERM(i, job.length) {
            float shifted = score(job, start, i) - largest;
            float result = job.logarithm ? shifted - logf(total) : expf(shifted) / total;
            job.out[start.of[0] + i * job.step] = job.zero_nan && result != result ? 0 : result;
        }
    }
}

__global__ void tenon_layer_norm(const cuda_layer_norm job) {
    int64_t length = job.terms.count;
    FOR_EACH_LINE(line, job.lines.count) {
        offsets<3> start = locate<3>(job.lines, line);
        const float *x = job.x + start.of[0];
        float mean = sum_line(length, [&](int64_t i) { return x[i]; }) / (float)length;
        /* Far from zero, what rounding took from the mean counts beside the spread. */
        float missed = sum_line(length, [&](int64_t i) { return x[i] - mean; }) / (float)length;
        float squares = sum_line(length, [&](int64_t i) { return (x[i] - mean) * (x[i] - mean); });
        float variance = squares / (float)length - missed * missed;
        float factor = 1 / sqrtf(larger(variance, 0.0F) + job.epsilon);
        FOR_EACH_TERM(i, length) {
            offsets<3> at = locate<3>(job.terms, i);
            float scale = job.scale ? job.scale[start.of[1] + at.of[1]] : 1;
            float bias = job.bias ? job.bias[start.of[2] + at.of[2]] : 0;
            job.out[start.of[0] + i] = (x[i] - mean - missed) * factor * scale + bias;
        }
    }
}

/* What a fold of no terms gives. */
DEVICE float fold_of_nothing(const cuda_reduce &job, float) {
    return job.fold == CUDA_FOLD_MAX ? -INFINITY : job.fold == CUDA_FOLD_MIN ? INFINITY : 0;
}
DEVICE int64_t fold_of_nothing(const cuda_reduce &job, int64_t) {
    int64_t most = job.x.dtype == TENON_INT32 ? INT32_MAX : INT64_MAX;
    return job.fold == CUDA_FOLD_MAX ? -most - 1 : job.fold == CUDA_FOLD_MIN ? most : 0;
}

DEVICE float end_fold(const cuda_reduce &job, float total) {
    return job.fold == CUDA_FOLD_MEAN ? total / (float)job.terms.count
           : job.fold == CUDA_FOLD_L2 ? sqrtf(total)
                                      : total;
}
DEVICE int64_t end_fold(const cuda_reduce &job, int64_t total) {
    return job.fold == CUDA_FOLD_MEAN && job.terms.count ? total / job.terms.count : total;
}

template <typename T> DEVICE T term_of(const cuda_reduce &job, int64_t start, int64_t i) {
    return load<T>(job.x, start + locate<1>(job.terms, i).of[0]);
}

template <typename T> DEVICE int64_t find_term(const cuda_reduce &job, int64_t start, T wanted) {
    cuda_fold fold = job.last_position ? CUDA_FOLD_MAX : CUDA_FOLD_MIN;
    int64_t found = job.last_position ? 0 : job.terms.count - 1;
    FOR_EACH_TERM(i, job.terms.count) {
        T term = term_of<T>(job, start, i);
        if (term == wanted || is_nan(term))
            found = combine(fold, found, i);
    }
    return fold_block(fold, found);
}

template <typename T> __global__ void tenon_reduce(const cuda_reduce job) {
    FOR_EACH_LINE(line, job.lines.count) {
        int64_t start = locate<1>(job.lines, line).of[0];
        T total = fold_line(job.fold, fold_of_nothing(job, T()), job.terms.count, [&](int64_t i) {
            T term = term_of<T>(job, start, i);
            return job.fold == CUDA_FOLD_L2 ? term * term : term;
        });
        int64_t position = job.position ? find_term(job, start, total) : 0;
        if (threadIdx.x == 0 && job.position)
            store(job.out, line, position);
        else if (threadIdx.x == 0)
            store(job.out, line, end_fold(job, total));
    }
}

/* One thread walks each line. Floats add up in double, as rounding would build up along it. */
__global__ void tenon_scan(const cuda_scan job) {
    FOR_EACH_ELEMENT(line, job.lines.count) {
        int64_t start = locate<1>(job.lines, line).of[0], whole = 0;
        double real = 0;
        for (int64_t i = 0; i < job.length; i++) {
            int64_t at = start + (job.reverse ? job.length - 1 - i : i) * job.step;
            if (job.x.dtype == TENON_FLOAT32) {
                double before = real;
                real += load<float>(job.x, at);
                store(job.out, at, (float)(job.exclusive ? before : real));
            } else {
                int64_t before = whole;
                whole = plus(whole, load<int64_t>(job.x, at));
                store(job.out, at, job.exclusive ? before : whole);
            }
        }
    }
}

#endif
