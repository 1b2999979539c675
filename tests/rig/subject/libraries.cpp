/* Thin ways into cuBLASLt, cuDNN and NCCL. Python gives the layouts, and checks the results. */
#include "tests/rig/subject/subject.hpp"

#include <cublasLt.h>
#include <cudnn_graph.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <memory>

namespace {

struct matrix {
    float *data;
    int64_t count, rows, columns, leading, batch_stride;
};

struct tensor {
    float *data;
    int64_t count, dims[4], strides[4];
};

template <typename Object, typename Status>
std::shared_ptr<Object> owning(Object *made, Status (*destroy)(Object *)) {
    return {made, destroy};
}

auto layout_of(const matrix &m, int32_t batches) {
    cublasLtMatrixLayout_t layout;
    must(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, m.rows, m.columns, m.leading));
    must(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches,
                                          sizeof batches));
    must(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                          &m.batch_stride, sizeof m.batch_stride));
    return owning(layout, cublasLtMatrixLayoutDestroy);
}

struct attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    const void *values;
    int64_t count = 1;
};

constexpr cudnnBackendAttributeType_t nested = CUDNN_TYPE_BACKEND_DESCRIPTOR;
constexpr cudnnDataType_t float32 = CUDNN_DATA_FLOAT;

struct descriptors {
    std::vector<std::shared_ptr<void>> all;

    void *make(cudnnBackendDescriptorType_t type,
               std::initializer_list<attribute> attributes = {}) {
        void *made;
        must(cudnnBackendCreateDescriptor(type, &made));
        all.push_back(owning(made, cudnnBackendDestroyDescriptor));
        for (const attribute &one : attributes)
            must(cudnnBackendSetAttribute(made, one.name, one.type, one.count, one.values));
        if (attributes.size())
            must(cudnnBackendFinalize(made));
        return made;
    }

    void *describe(const tensor &t, int64_t id) {
        const int64_t alignment = 16;
        return make(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                    {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &float32},
                     {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, t.dims, 4},
                     {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, t.strides, 4},
                     {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, &id},
                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, &alignment}});
    }
};

/* `window` has two strides, two dilations, and the padding before and after. */
void *convolution_of(descriptors &made, const tensor *tensors, const int64_t *window, bool flips) {
    const int64_t axes = 2;
    const cudnnConvolutionMode_t mode = flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
    void *x = made.describe(tensors[0], 0), *w = made.describe(tensors[1], 1);
    void *y = made.describe(tensors[2], 2);
    void *geometry =
        made.make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                  {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &float32},
                   {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode},
                   {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, &axes},
                   {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, window, axes},
                   {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, window + 2, axes},
                   {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, window + 4, axes},
                   {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, window + 6, axes}});
    return made.make(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                     {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, nested, &x},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, nested, &w},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, nested, &y},
                      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, nested, &geometry}});
}

bool uses_tensor_cores(descriptors &made, void *configuration) {
    void *engine = made.make(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count;
    must(cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, nested, 1, &count,
                                  &engine));
    must(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                  CUDNN_TYPE_NUMERICAL_NOTE, std::size(notes), &count, notes));
    return std::count(notes, notes + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

void *plan_for(descriptors &made, cudnnHandle_t handle, void *operation, bool exact) {
    const cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
    void *graph = made.make(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                            {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &handle},
                             {CUDNN_ATTR_OPERATIONGRAPH_OPS, nested, &operation}});
    void *heuristic = made.make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, nested, &graph},
                                 {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode}});
    std::array<void *, 64> configurations;
    for (void *&one : configurations)
        one = made.make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int64_t count;
    must(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, nested,
                                  configurations.size(), &count, configurations.data()));
    void *plan = nullptr;
    for (int64_t i = 0; !plan && i < count; i++) {
        if (exact && uses_tensor_cores(made, configurations[i]))
            continue;
        status_of([&] {
            plan =
                made.make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                          {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &handle},
                           {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, nested, &configurations[i]}});
        });
    }
    must(plan ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED);
    return plan;
}

} // namespace

/* The matrices are A, B, C, D and the bias. alpha is 2 and beta 3. */
extern "C" int product(const matrix *m, int batches, int transpose_a, int transpose_b, int epilogue,
                       int compute) {
    return status_of([&] {
        workbench bench;
        float *data[5];
        for (int i = 0; i < 5; i++)
            data[i] = bench.upload(m[i].data, m[i].count);
        cublasLtHandle_t handle;
        cublasLtMatmulDesc_t options;
        must(cublasLtCreate(&handle));
        must(cublasLtMatmulDescCreate(&options, static_cast<cublasComputeType_t>(compute),
                                      CUDA_R_32F));
        const auto owners =
            std::pair(owning(handle, cublasLtDestroy), owning(options, cublasLtMatmulDescDestroy));
        for (auto [name, value] : {std::pair(CUBLASLT_MATMUL_DESC_TRANSA, transpose_a),
                                   std::pair(CUBLASLT_MATMUL_DESC_TRANSB, transpose_b),
                                   std::pair(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue)})
            must(cublasLtMatmulDescSetAttribute(options, name, &value, sizeof value));
        must(cublasLtMatmulDescSetAttribute(options, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &data[4],
                                            sizeof(float *)));
        const float alpha = 2, beta = 3;
        must(cublasLtMatmul(handle, options, &alpha, data[0], layout_of(m[0], batches).get(),
                            data[1], layout_of(m[1], batches).get(), &beta, data[2],
                            layout_of(m[2], batches).get(), data[3], layout_of(m[3], batches).get(),
                            nullptr, nullptr, 0, bench.stream));
        bench.download(m[3].data, data[3], m[3].count);
    });
}

/* The tensors are x, w and y. Unless it is `exact`, it takes the heuristic's first engine. */
extern "C" int convolve(const tensor *tensors, const int64_t *window, int flips, int exact) {
    return status_of([&] {
        workbench bench;
        cudnnHandle_t handle;
        must(cudnnCreate(&handle));
        const auto owner = owning(handle, cudnnDestroy);
        must(cudnnSetStream(handle, bench.stream));
        descriptors made;
        void *plan = plan_for(made, handle, convolution_of(made, tensors, window, flips), exact);
        int64_t count, workspace_bytes;
        must(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                      CUDNN_TYPE_INT64, 1, &count, &workspace_bytes));
        float *workspace = bench.allocate(workspace_bytes / sizeof(float) + 1), *data[3];
        const int64_t ids[] = {0, 1, 2};
        for (int64_t id : ids)
            data[id] = bench.upload(tensors[id].data, tensors[id].count);
        must(cudnnBackendExecute(
            handle, plan,
            made.make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                      {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids, 3},
                       {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, data, 3},
                       {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &workspace}})));
        bench.download(tensors[2].data, data[2], tensors[2].count);
    });
}

/* Gives each half of 128 numbers to a GPU, and makes both halves their sum. */
extern "C" int all_reduced(const char *name, float *host) {
    return status_of([&, bug = mistake{name}] {
        constexpr size_t half = 64;
        ncclComm_t ranks[2];
        must(ncclCommInitAll(ranks, 2, nullptr));
        const auto owners =
            std::pair(owning(ranks[0], ncclCommDestroy), owning(ranks[1], ncclCommDestroy));
        std::unique_ptr<workbench> benches[2];
        float *data[2];
        for (int i = 0; i < 2; i++) {
            must(cudaSetDevice(i));
            benches[i] = std::make_unique<workbench>();
            data[i] = benches[i]->upload(host + i * half, half);
        }
        if (!(bug == "no group"))
            must(ncclGroupStart());
        for (int i = 0; i < (bug == "missing rank" ? 1 : 2); i++)
            must(ncclAllReduce(data[i], data[i], half, ncclFloat32, ncclSum, ranks[i],
                               benches[i]->stream));
        must(ncclGroupEnd());
        for (int i = 1; i >= 0; i--)
            benches[i]->download(host + i * half, data[i], half);
    });
}
