/* The host twin of a CUDA binary's kernels. The build lists its device code in device_code.inc, and
 * the kernels that it registers in kernels.inc. */
#include "tests/rig/twin/shim.hpp"

#include "device_code.inc"

#include <utility>

namespace {

template <auto kernel> struct entry;

template <typename... Parameters, void (*kernel)(Parameters...)> struct entry<kernel> {
    static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

    template <size_t... index>
    static void unpack(void *const *from, std::index_sequence<index...>) {
        (void)from;
        kernel(*static_cast<Parameters *>(from[index])...);
    }

    static void invoke(void *const *arguments) {
        unpack(arguments, std::index_sequence_for<Parameters...>());
    }
};

/* A thread's copy of the library's thread-local storage exists only once something has used it. */
thread_local char shared_memory_anchor;

} // namespace

#define KERNEL(name, ...) {name, entry<__VA_ARGS__>::invoke, entry<__VA_ARGS__>::sizes},

/* Ends with a zeroed row. */
extern "C" __attribute__((visibility("default"), no_sanitize_address)) const rig::twin_kernel *
rig_twin_kernels() {
    static const rig::twin_kernel table[] = {
#include "kernels.inc"
        {}};
    *static_cast<volatile char *>(&shared_memory_anchor) = 0;
    return table;
}
