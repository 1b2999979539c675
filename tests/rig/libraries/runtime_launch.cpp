/* The stand-in runtime: the calls that nvcc generates to register and launch kernels. */
#include "tests/rig/gpu/grid.hpp"
#include "tests/rig/libraries/runtime.hpp"

#include <fatbinary_section.h>

#include <cstring>
#include <dlfcn.h>
#include <string>

using namespace rig;

namespace {

struct registered_kernel {
    const void *host_function;
    std::string name;
    const __fatBinC_Wrapper_t *binary;
    const twin_kernel *(*table)();
    const twin_kernel *twin;
};

struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
};

std::deque<registered_kernel> &registry() {
    static auto *const made = new std::deque<registered_kernel>();
    return *made;
}

thread_local std::vector<configuration> pushed;

template <typename Number> Number read_at(const char *bytes, size_t offset) {
    Number number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

/* It reads the binary for itself, so that it checks tenon's own reader and does not echo it. */
void require_image(const __fatBinC_Wrapper_t &binary, int device) {
    constexpr uint64_t exact_only = 0x100000, family_only = 0x200000;
    const char *container = reinterpret_cast<const char *>(binary.data);
    const char *entry = container + 16, *end = entry + read_at<uint64_t>(container, 8);
    const int gpu = capability(device);
    cudaError_t error = cudaErrorNoKernelImageForDevice;
    for (; entry < end; entry += read_at<uint32_t>(entry, 4) + read_at<uint64_t>(entry, 8)) {
        const bool is_ptx = read_at<uint16_t>(entry, 0) == 1;
        const int target = read_at<int32_t>(entry, 28);
        const auto flags = read_at<uint64_t>(entry, 40);
        if (gpu < target || (flags & exact_only && gpu != target) ||
            ((!is_ptx || flags & family_only) && gpu / 10 != target / 10))
            continue;
        if (!is_ptx || rig_get_machine()->driver_cuda >= CUDART_VERSION)
            return;
        error = cudaErrorUnsupportedPtxVersion;
    }
    fail(error);
}

/* The twin of any/folder/NAME is twins/NAME in the rig's folder. */
void load_twin(registered_kernel &kernel) {
    Dl_info binary, own;
    dladdr(kernel.host_function, &binary);
    dladdr(reinterpret_cast<void *>(&rig_report), &own);
    const std::string folder(own.dli_fname, basename(own.dli_fname));
    void *twin = dlopen((folder + "twins/" + basename(binary.dli_fname)).c_str(), RTLD_NOW);
    if (!twin) {
        complain("%s", dlerror());
        fail(cudaErrorInvalidDeviceFunction);
    }
    kernel.table = reinterpret_cast<decltype(kernel.table)>(dlsym(twin, "rig_twin_kernels"));
    for (const twin_kernel *row = kernel.table(); row->name; row++)
        if (kernel.name == row->name)
            kernel.twin = row;
    require(kernel.twin, cudaErrorInvalidDeviceFunction, "the binary's twin lacks this kernel");
}

registered_kernel &find_kernel(const void *host_function) {
    for (auto kernel = registry().rbegin(); kernel != registry().rend(); ++kernel)
        if (kernel->host_function == host_function)
            return *kernel;
    complain("the function is not a kernel");
    fail(cudaErrorInvalidDeviceFunction);
}

void check_configuration(const configuration &shape) {
    const uint64_t threads = uint64_t{shape.block.x} * shape.block.y * shape.block.z;
    require(shape.grid.x && shape.grid.y && shape.grid.z && threads, cudaErrorInvalidConfiguration,
            "the grid or the block is empty");
    require(threads <= 1024 && shape.block.z <= 64, cudaErrorInvalidConfiguration,
            "the block is too large");
    require(shape.grid.x <= INT32_MAX && shape.grid.y <= 65535 && shape.grid.z <= 65535,
            cudaErrorInvalidConfiguration, "the grid is too large");
    require(shape.shared_bytes == 0, cudaErrorInvalidValue, "the rig has no dynamic shared memory");
}

/* The arguments as they were at the launch: a table of pointers, and then the values. */
struct alignas(16) argument_store {
    static constexpr int most_arguments = 64, most_bytes = 4096;
    void *pointers[most_arguments];
    char values[most_bytes + 16 * most_arguments];
};

std::shared_ptr<argument_store> copy_arguments(const size_t *sizes, void **arguments) {
    auto store = std::make_shared<argument_store>();
    for (size_t i = 0, used = 0, total = 0; sizes[i]; used += (sizes[i++] + 15) / 16 * 16) {
        total += sizes[i];
        require(i < argument_store::most_arguments && total <= argument_store::most_bytes,
                cudaErrorInvalidValue, "the arguments take over 4 KiB");
        store->pointers[i] = memcpy(store->values + used, arguments[i], sizes[i]);
    }
    return store;
}

cudaError_t launch_kernel(const void *function, const configuration &shape, void **arguments) {
    return runtime_call("cudaLaunchKernel", [&] {
        registered_kernel &kernel = find_kernel(function);
        const blame scope(kernel.name.c_str());
        queue &stream = launch_queue(shape.stream);
        require_image(*kernel.binary, stream.device);
        check_configuration(shape);
        if (!kernel.twin)
            load_twin(kernel);
        auto store = copy_arguments(kernel.twin->argument_sizes, arguments);
        submit(stream, [&kernel, shape, store, device = stream.device] {
            kernel.table(); /* gives this thread its shared memory */
            count_kernel(kernel.name.c_str());
            run_grid({kernel.twin,
                      shape.grid,
                      shape.block,
                      device,
                      store->pointers,
                      {reinterpret_cast<uintptr_t>(store.get()), sizeof *store}});
        });
    });
}

} // namespace

cudaError_t cudaLaunchKernel(const void *func, dim3 grid, dim3 block, void **args, size_t sharedMem,
                             cudaStream_t stream) {
    return launch_kernel(func, {grid, block, sharedMem, stream}, args);
}

extern "C" {

void **__cudaRegisterFatBinary(void *binary) {
    return static_cast<void **>(binary);
}

void __cudaRegisterFatBinaryEnd(void **) {
}

void __cudaUnregisterFatBinary(void **) {
}

char __cudaInitModule(void **) {
    return 1;
}

void __cudaRegisterFunction(void **binary, const char *host_function, char *, const char *name, int,
                            uint3 *, uint3 *, dim3 *, dim3 *, int *) {
    with_lock([&] {
        registry().push_back({host_function, name, reinterpret_cast<__fatBinC_Wrapper_t *>(binary),
                              nullptr, nullptr});
    });
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
    pushed.push_back({grid, block, shared_bytes, stream});
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       void *stream) {
    *grid = pushed.back().grid;
    *block = pushed.back().block;
    *shared_bytes = pushed.back().shared_bytes;
    *static_cast<cudaStream_t *>(stream) = pushed.back().stream;
    pushed.pop_back();
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *host_function) {
    *kernel = host_function;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream) {
    return launch_kernel(kernel, {grid, block, shared_bytes, stream}, arguments);
}

/* For list_kernels; NULL past the last one. */
const char *rig_registered_kernel(size_t index) {
    return index < registry().size() ? registry()[index].name.c_str() : nullptr;
}
}
