/* A twin is compiled to call these at every load and store. They take the names of the sanitizers'
 * own functions, but stay inside the twin. */
#include "tests/rig/gpu/grid.hpp"

#include <driver_types.h>

namespace {

inline void check(uintptr_t address, size_t bytes) {
    if (address - rig::stack_window.begin < rig::stack_window.size)
        return;
    const rig::window &known = rig::windows[(address >> rig::window_shift) % rig::window_count];
    if (address < known.begin || address + bytes > known.begin + known.size)
        rig::check_access(address, bytes);
}

} // namespace

#define HOOK(name)                                                                                 \
    void __asan_##name##N_noabort(uintptr_t address, size_t bytes) {                               \
        check(address, bytes);                                                                     \
    }                                                                                              \
    SIZED(name, 1) SIZED(name, 2) SIZED(name, 4) SIZED(name, 8) SIZED(name, 16)
#define SIZED(name, bytes)                                                                         \
    void __asan_##name##bytes##_noabort(uintptr_t address) {                                       \
        check(address, bytes);                                                                     \
    }

extern "C" {

HOOK(load)
HOOK(store)

void __asan_handle_no_return() {
}

void __ubsan_handle_type_mismatch_v1(void *, void *) {
    rig::end_kernel(cudaErrorMisalignedAddress, "it used a misaligned address");
}

void *__real_memcpy(void *to, const void *from, size_t bytes);

void *__wrap_memcpy(void *to, const void *from, size_t bytes) {
    if (bytes) {
        check(reinterpret_cast<uintptr_t>(to), bytes);
        check(reinterpret_cast<uintptr_t>(from), bytes);
    }
    return __real_memcpy(to, from, bytes);
}
}
