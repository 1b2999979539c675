#include "tests/rig/libraries/product.hpp"

#include "tests/rig/gpu/call.hpp"
#include "tests/rig/gpu/memory.hpp"

#include <cmath>

namespace rig {
namespace {

constexpr cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;

/* A matrix as the product uses it, after any transposition. */
struct view {
    int64_t rows, columns, row_stride, column_stride;
};

view view_of(const product &job, operand which) {
    const matrix_layout &layout = job.layouts[which];
    const bool by_row = layout.order == CUBLASLT_ORDER_ROW;
    const view stored = {static_cast<int64_t>(layout.rows), static_cast<int64_t>(layout.columns),
                         by_row ? layout.leading : 1, by_row ? 1 : layout.leading};
    if ((which == A && job.options.transpose_a) || (which == B && job.options.transpose_b))
        return {stored.columns, stored.rows, stored.column_stride, stored.row_stride};
    return stored;
}

/* In elements, for one matrix of the batch. */
int64_t span(const view &shape) {
    if (!shape.rows || !shape.columns)
        return 0;
    return (shape.rows - 1) * shape.row_stride + (shape.columns - 1) * shape.column_stride + 1;
}

const char *batch_start(const product &job, operand which, int64_t batch) {
    const matrix_layout &layout = job.layouts[which];
    return static_cast<const char *>(job.data[which]) +
           batch * layout.batch_stride * static_cast<int64_t>(size_of(layout.type));
}

const char *reach_matrix(const product &job, operand which, int64_t batch, int device) {
    const char *start = batch_start(job, which, batch);
    if (int64_t elements = span(view_of(job, which)))
        reach(start, elements * size_of(job.layouts[which].type), device);
    return start;
}

std::vector<float> gather(const product &job, operand which, int64_t batch, int device) {
    const char *start = reach_matrix(job, which, batch, device);
    const view shape = view_of(job, which);
    std::vector<float> dense(shape.rows * shape.columns);
    for (int64_t j = 0; j < shape.columns; j++)
        for (int64_t i = 0; i < shape.rows; i++)
            dense[j * shape.rows + i] = load(start, job.layouts[which].type,
                                             i * shape.row_stride + j * shape.column_stride);
    return dense;
}

/* The lowest precision that the compute type allows, where the GPU has it. */
precision precision_of(const product &job, int gpu) {
    if (job.layouts[A].type != CUDA_R_32F)
        return precision::full;
    switch (job.options.compute) {
    case CUBLAS_COMPUTE_32F_FAST_16F:
        return gpu >= 70 ? precision::fp16 : precision::full;
    case CUBLAS_COMPUTE_32F_FAST_16BF:
        return gpu >= 80 ? precision::bf16 : precision::full;
    case CUBLAS_COMPUTE_32F_FAST_TF32:
        return gpu >= 80 ? precision::tf32 : precision::full;
    default:
        return precision::full;
    }
}

float activate(uint32_t epilogue, float x) {
    if (epilogue & CUBLASLT_EPILOGUE_RELU)
        return x < 0 ? 0 : x;
    if (epilogue & CUBLASLT_EPILOGUE_GELU) /* the approximation, as documented */
        return x / 2 * (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x)));
    return x;
}

void compute_batch(const product &job, int64_t batch, int device) {
    const view shape = view_of(job, D);
    const cudaDataType type = job.layouts[D].type;
    std::vector<float> a = gather(job, A, batch, device), b = gather(job, B, batch, device);
    round_all(a, precision_of(job, capability(device)));
    round_all(b, precision_of(job, capability(device)));
    const std::vector<float> sums =
        multiply(a, b, shape.rows, shape.columns, view_of(job, A).columns);
    const std::vector<float> c =
        job.beta != 0 ? gather(job, C, batch, device) : std::vector<float>();
    const char *bias = nullptr;
    if (job.options.epilogue & CUBLASLT_EPILOGUE_BIAS) {
        bias = static_cast<const char *>(job.options.bias) +
               batch * job.options.bias_stride * size_of(type);
        reach(bias, shape.rows * size_of(type), device);
    }
    char *d = const_cast<char *>(reach_matrix(job, D, batch, device));
    for (int64_t j = 0, at = 0; j < shape.columns; j++) {
        for (int64_t i = 0; i < shape.rows; i++, at++) {
            float value = job.alpha * sums[at] + (c.empty() ? 0 : job.beta * c[at]) +
                          (bias ? load(bias, type, i) : 0);
            store(d, type, i * shape.row_stride + j * shape.column_stride,
                  activate(job.options.epilogue, value));
        }
    }
}

bool overlap(const product &job, operand one, operand other) {
    const auto end = [&](operand which) {
        return batch_start(job, which, job.layouts[which].batch_count - 1) +
               span(view_of(job, which)) * size_of(job.layouts[which].type);
    };
    return job.data[one] < end(other) && job.data[other] < end(one);
}

} // namespace

void check_shapes(const product &job) {
    for (const matrix_layout &layout : job.layouts) {
        const uint64_t line = layout.order == CUBLASLT_ORDER_ROW ? layout.columns : layout.rows;
        require(layout.leading > 0 && static_cast<uint64_t>(layout.leading) >= line, invalid,
                "a leading dimension is shorter than the lines that it separates");
        require(layout.rows && layout.columns, invalid, "a matrix is empty");
        require(layout.rows <= INT32_MAX && layout.columns <= INT32_MAX, invalid,
                "a dimension needs more than 32 bits");
        require(layout.batch_count > 0 && layout.batch_count == job.layouts[D].batch_count, invalid,
                "the batch counts differ");
    }
    require(static_cast<uint32_t>(job.options.transpose_a) <= CUBLAS_OP_C &&
                static_cast<uint32_t>(job.options.transpose_b) <= CUBLAS_OP_C,
            invalid, "there is no such transposition");
    const view a = view_of(job, A), b = view_of(job, B), c = view_of(job, C), d = view_of(job, D);
    require(a.columns == b.rows && a.rows == d.rows && b.columns == d.columns && c.rows == d.rows &&
                c.columns == d.columns,
            invalid, "the shapes do not fit together");
    require(job.layouts[C].order == job.layouts[D].order &&
                job.layouts[C].type == job.layouts[D].type,
            invalid, "C and D differ in order or type");
    require(job.layouts[D].batch_count == 1 || job.layouts[D].batch_stride != 0, invalid,
            "every product of the batch would write the same D");
}

bool is_supported(const product &job, int capability) {
    const cudaDataType input = job.layouts[A].type, output = job.layouts[D].type;
    const uint32_t rest = job.options.epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS};
    const bool plain = job.options.epilogue == CUBLASLT_EPILOGUE_DEFAULT;
    if (!plain && (job.layouts[D].order == CUBLASLT_ORDER_ROW ||
                   (rest && rest != CUBLASLT_EPILOGUE_RELU && rest != CUBLASLT_EPILOGUE_GELU)))
        return false;
    if (!size_of(input) || input != job.layouts[B].type || job.options.scale != CUDA_R_32F ||
        (output != input && output != CUDA_R_32F) || (input == CUDA_R_16BF && capability < 80))
        return false;
    switch (job.options.compute) {
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
        return true;
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
        return input == CUDA_R_32F;
    default:
        return false;
    }
}

void check_pointers(const product &job) {
    require(job.data[A] && job.data[B] && job.data[D] && (job.data[C] || job.beta == 0), invalid,
            "a matrix is NULL");
    require(job.options.bias || !(job.options.epilogue & CUBLASLT_EPILOGUE_BIAS), invalid,
            "the epilogue needs a bias");
    require(!overlap(job, A, D) && !overlap(job, B, D), invalid, "D overlaps A or B");
    const matrix_layout &c = job.layouts[C], &d = job.layouts[D];
    if (job.data[C] == job.data[D])
        require(c.leading == d.leading && c.batch_stride == d.batch_stride, invalid,
                "C is D, but their layouts differ");
    else
        require(job.beta == 0 || !overlap(job, C, D), invalid, "D overlaps part of C");
}

void compute(const product &job, int device) {
    for (int64_t batch = 0; batch < job.layouts[D].batch_count; batch++)
        compute_batch(job, batch, device);
}

} // namespace rig
