/* Switches between stacks. */
#ifndef TENON_TESTS_RIG_GPU_FIBER_HPP
#define TENON_TESTS_RIG_GPU_FIBER_HPP

#ifndef __x86_64__
#include <ucontext.h>
#endif

#include <cstddef>

namespace rig {

#ifdef __x86_64__
/* swapcontext makes a system call at every switch, which is many times slower. */
struct fiber {
    void **stack_pointer;
};

extern "C" void rig_switch_fiber(fiber *from, const fiber *to);

inline void start_fiber(fiber &made, char *stack, size_t size, void (*entry)()) {
    constexpr int saved_registers = 6;
    void **top = reinterpret_cast<void **>(stack + size);
    top[-1] = nullptr; /* where entry's return address would be, which ends a backtrace */
    top[-2] = reinterpret_cast<void *>(entry);
    made.stack_pointer = top - 2 - saved_registers;
}
#else
using fiber = ucontext_t;

inline void rig_switch_fiber(fiber *from, const fiber *to) {
    swapcontext(from, to);
}

inline void start_fiber(fiber &made, char *stack, size_t size, void (*entry)()) {
    getcontext(&made);
    made.uc_stack = {stack, 0, size};
    makecontext(&made, entry, 0);
}
#endif

} // namespace rig

#endif
