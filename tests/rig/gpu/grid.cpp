/* Each warp runs as far as it may before the next one starts, and so does each lane. A missing
 * barrier therefore always reads too early, in one of the two orders. */
#include "tests/rig/gpu/grid.hpp"

#include "tests/rig/gpu/call.hpp"
#include "tests/rig/gpu/fiber.hpp"
#include "tests/rig/gpu/memory.hpp"

#include <algorithm>
#include <cstring>
#include <link.h>
#include <sys/mman.h>

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace rig {

window windows[window_count], stack_window;

namespace {

constexpr int warp_size = 32, most_threads = 1024;
/* The odd part keeps the tops of the stacks out of each other's cache sets. */
constexpr size_t stack_bytes = (size_t{128} << 10) + 320;

enum class state { unborn, ready, at_warp, at_barrier, exited };

struct thread {
    state now;
    uint3 index;
    int source; /* the lane to read, or the barrier's site */
    unsigned mask;
    uint64_t value, result;
    char *stack;
    fiber context;
};

/* The twin's constants, and its thread-local storage, which holds all __shared__ variables. */
struct image {
    uintptr_t landmark;
    window constants, shared;
};

thread threads[most_threads], *running;
fiber scheduler;
char *free_stacks[most_threads];
int free_stack_count, thread_count, kernel_error;
bool reversed;
const launch *current;
image twin;

bool holds(const window &range, uintptr_t address, size_t bytes) {
    return address - range.begin < range.size && bytes <= range.size - (address - range.begin);
}

int read_image(dl_phdr_info *library, size_t, void *) {
    window whole = {library->dlpi_addr, 0}, shared = {};
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const auto &segment = library->dlpi_phdr[i];
        if (segment.p_type == PT_LOAD)
            whole.size = segment.p_vaddr + segment.p_memsz;
        else if (segment.p_type == PT_TLS && library->dlpi_tls_data)
            shared = {reinterpret_cast<uintptr_t>(library->dlpi_tls_data), segment.p_memsz};
    }
    twin.constants = whole;
    twin.shared = shared;
    return holds(whole, twin.landmark, 1);
}

void reset_stacks() {
    static char *const stacks =
        static_cast<char *>(mmap(nullptr, most_threads * stack_bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    stack_window = {reinterpret_cast<uintptr_t>(stacks), most_threads * stack_bytes};
    for (free_stack_count = 0; free_stack_count < most_threads; free_stack_count++)
        free_stacks[free_stack_count] = stacks + free_stack_count * stack_bytes;
}

uint64_t suspend(state reason) {
    running->now = reason;
    rig_switch_fiber(&running->context, &scheduler);
    return running->result;
}

void thread_main() {
    current->kernel->invoke(current->arguments);
    free_stacks[free_stack_count++] = running->stack;
    suspend(state::exited);
}

void resume(thread &lane) {
    if (lane.now == state::unborn) {
        lane.stack = free_stacks[--free_stack_count];
        start_fiber(lane.context, lane.stack, stack_bytes, thread_main);
    }
    running = &lane;
    threadIdx = lane.index;
    rig_switch_fiber(&scheduler, &lane.context);
    if (kernel_error)
        fail(static_cast<cudaError_t>(kernel_error));
}

template <typename Number> Number in_order(Number step, Number count) {
    return reversed ? count - 1 - step : step;
}

/* Completes the exchange of the lanes in `mask`, if all that still run have come to it. */
bool exchange(thread *lanes, int count, unsigned mask) {
    unsigned present = 0, ballot = 0;
    for (int i = 0; i < count; i++) {
        if (!(mask >> i & 1) || lanes[i].now == state::exited)
            continue;
        if (lanes[i].now != state::at_warp || lanes[i].mask != mask)
            return false;
        present |= 1U << i;
        ballot |= static_cast<unsigned>(lanes[i].value != 0) << i;
    }
    for (int i = 0; i < count; i++) {
        if (!(present >> i & 1))
            continue;
        int source = lanes[i].source;
        /* An absent lane's value is undefined: here, NaN. */
        lanes[i].result = source == ballot_source ? ballot
                          : present >> source & 1 ? lanes[source].value
                                                  : UINT64_MAX;
        lanes[i].now = state::ready;
    }
    return true;
}

void run_warp(thread *lanes, int count) {
    for (bool waiting = true; waiting;) {
        for (int step = 0; step < count; step++) {
            thread &lane = lanes[in_order(step, count)];
            if (lane.now <= state::ready)
                resume(lane);
        }
        bool moved = waiting = false;
        for (int i = 0; i < count; i++) {
            if (lanes[i].now != state::at_warp)
                continue;
            waiting = true;
            moved = exchange(lanes, count, lanes[i].mask) || moved;
        }
        require(moved || !waiting, cudaErrorLaunchFailure,
                "a warp waits for a lane in its mask that never comes");
    }
}

/* False once every thread has exited. */
bool pass_barrier() {
    const thread *first = nullptr;
    uint64_t votes = 0;
    for (const thread *one = threads; one < threads + thread_count; one++) {
        if (one->now != state::at_barrier)
            continue;
        first = first ? first : one;
        require(one->source == first->source, cudaErrorLaunchFailure,
                "the threads of a block wait at different barriers");
        votes += one->value;
    }
    for (thread *one = threads; first && one < threads + thread_count; one++)
        if (one->now == state::at_barrier)
            one->now = state::ready, one->result = votes;
    return first != nullptr;
}

void run_block() {
    if (twin.shared.size)
        memset(reinterpret_cast<void *>(twin.shared.begin), 0xFF, twin.shared.size);
    for (int i = 0; i < thread_count; i++)
        threads[i].now = state::unborn;
    const int warps = (thread_count + warp_size - 1) / warp_size;
    do {
        for (int step = 0; step < warps; step++) {
            int first = in_order(step, warps) * warp_size;
            run_warp(threads + first, std::min(warp_size, thread_count - first));
        }
    } while (pass_barrier());
}

uint3 position(uint64_t number, dim3 extent) {
    return {static_cast<unsigned>(number % extent.x),
            static_cast<unsigned>(number / extent.x % extent.y),
            static_cast<unsigned>(number / extent.x / extent.y)};
}

} // namespace

void run_grid(const launch &job) {
    current = &job;
    kernel_error = 0;
    reversed = strcmp(rig_setting("order", ""), "reverse") == 0;
    twin.landmark = reinterpret_cast<uintptr_t>(job.kernel);
    dl_iterate_phdr(read_image, nullptr);
    reset_stacks();
    std::fill(windows, windows + window_count, window{});
    gridDim = job.grid;
    blockDim = job.block;
    thread_count = static_cast<int>(job.block.x * job.block.y * job.block.z);
    for (int i = 0; i < thread_count; i++)
        threads[i].index = position(i, job.block);
    const uint64_t blocks = uint64_t{job.grid.x} * job.grid.y * job.grid.z;
    for (uint64_t step = 0; step < blocks; step++) {
        blockIdx = position(in_order(step, blocks), job.grid);
        run_block();
    }
}

void check_access(uintptr_t address, size_t bytes) {
    window &slot = windows[(address >> window_shift) % window_count];
    for (const window &range : {twin.shared, twin.constants, current->argument_bytes}) {
        if (holds(range, address, bytes)) {
            slot = range;
            return;
        }
    }
    try {
        const allocation &block = reach(reinterpret_cast<void *>(address), bytes, current->device);
        slot = {reinterpret_cast<uintptr_t>(block.begin), block.size};
        return;
    } catch (const failure &caught) {
        kernel_error = caught.code;
    }
    suspend(state::exited);
}

void end_kernel(int error, const char *mistake) {
    complain("%s", mistake);
    kernel_error = error;
    suspend(state::exited);
    __builtin_unreachable();
}

int block_barrier(bool vote, int site) {
    running->value = vote;
    running->source = site;
    return static_cast<int>(suspend(state::at_barrier));
}

uint64_t warp_exchange(unsigned mask, uint64_t value, int source) {
    if (!(mask >> lane_index() & 1))
        end_kernel(cudaErrorIllegalInstruction, "a lane is missing from its own mask");
    running->mask = mask;
    running->value = value;
    running->source = source;
    return suspend(state::at_warp);
}

int lane_index() {
    return static_cast<int>((running - threads) % warp_size);
}

} // namespace rig
