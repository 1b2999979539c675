/* Runs a kernel's host twin: one block at a time, each thread a fiber. */
#ifndef TENON_TESTS_RIG_GPU_GRID_HPP
#define TENON_TESTS_RIG_GPU_GRID_HPP

#include <vector_types.h>

#include <cstddef>
#include <cstdint>

/* Set before a thread runs or resumes. */
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace rig {

struct twin_kernel {
    const char *name; /* mangled */
    void (*invoke)(void *const *arguments);
    const size_t *argument_sizes; /* ends with 0 */
};

/* Memory that a thread may use without asking again. */
struct window {
    uintptr_t begin;
    size_t size;
};

constexpr int window_count = 1024, window_shift = 12;
extern window windows[window_count], stack_window;

struct launch {
    const twin_kernel *kernel;
    dim3 grid, block;
    int device;
    void *const *arguments;
    window argument_bytes;
};

/* Fails as the kernel did. */
void run_grid(const launch &job);

/* The rest is for a running thread. */

/* Ends the kernel unless it may use the range; otherwise leaves a window on it. */
void check_access(uintptr_t address, size_t bytes);
[[noreturn]] void end_kernel(int error, const char *mistake);
/* Gives the number of threads that passed true. `site` tells barriers apart. */
int block_barrier(bool vote, int site);

constexpr int ballot_source = -1;
/* Waits for the lanes in `mask`, and gives the value of lane `source`, or a bit for each lane whose
 * value is not 0. */
uint64_t warp_exchange(unsigned mask, uint64_t value, int source);
int lane_index();

} // namespace rig

#endif
