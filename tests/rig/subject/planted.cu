/* Each program takes 128 numbers, and returns the first error that CUDA gave it. */
#include "tests/rig/subject/kernels.cuh"
#include "tests/rig/subject/subject.hpp"

constexpr int count = 128;
constexpr size_t bytes = count * sizeof(float);

static void double_on(cudaStream_t stream, float *x, int blocks = 2, int length = count) {
    twice<<<blocks, 80, 0, stream>>>(x, length);
    must(cudaGetLastError());
}

/* Doubles the numbers. */
extern "C" int one_stream(const char *name, float *host) {
    return status_of([&, bug = mistake{name}] {
        workbench bench;
        float *x = bug == "no upload" ? bench.allocate(count) : bench.upload(host, count);
        if (bug == "host read")
            host[0] = *x;
        if (bug == "use after free") {
            must(cudaFree(x));
            bench.allocations.clear();
        }
        if (bug == "misaligned vector")
            twice_by_fours<<<1, 4, 0, bench.stream>>>(reinterpret_cast<float4 *>(x + 1));
        if (bug == "huge block")
            twice<<<1, 1025, 0, bench.stream>>>(x, count);
        double_on(bug == "wrong stream" ? nullptr : bench.stream, bug == "host pointer" ? host : x,
                  bug == "empty grid" ? 0 : 2, count + (bug == "overrun"));
        if (bug == "use after free")
            must(cudaStreamSynchronize(bench.stream));
        float *pinned;
        must(cudaMallocHost(reinterpret_cast<void **>(&pinned), bytes));
        must(cudaMemcpyAsync(pinned, x, bytes, cudaMemcpyDeviceToHost, bench.stream));
        if (!(bug == "no synchronisation"))
            must(cudaStreamSynchronize(bench.stream));
        memcpy(host, pinned, bytes);
        if (!(bug == "leak"))
            must(cudaFreeHost(pinned));
    });
}

/* Doubles them on each of two GPUs. */
extern "C" int two_devices(const char *name, float *host) {
    return status_of([&, bug = mistake{name}] {
        workbench first;
        float *x = first.upload(host, count);
        double_on(first.stream, x);
        cudaEvent_t doubled;
        must(cudaEventCreateWithFlags(&doubled, cudaEventDisableTiming));
        must(cudaEventRecord(doubled, first.stream));
        must(cudaSetDevice(1));
        workbench second;
        float *y = second.allocate(count);
        if (!(bug == "no event wait"))
            must(cudaStreamWaitEvent(second.stream, doubled, 0));
        must(cudaEventDestroy(doubled));
        must(cudaMemcpyPeerAsync(y, 1, x, 0, bytes, second.stream));
        must(cudaSetDevice(bug == "wrong current device" ? 0 : 1));
        double_on(second.stream, bug == "other GPU's memory" ? x : y);
        second.download(host, y, count);
    });
}

/* Doubles them three times, by replaying a graph. */
extern "C" int replayed(const char *name, float *host) {
    return status_of([&, bug = mistake{name}] {
        workbench bench;
        float *x = bench.upload(host, count);
        cudaGraph_t graph;
        cudaGraphExec_t replay;
        must(cudaStreamBeginCapture(bench.stream, cudaStreamCaptureModeThreadLocal));
        double_on(bench.stream, x);
        if (bug == "allocation in capture")
            status_of([&] { bench.allocate(count); });
        if (bug == "synchronisation in capture")
            cudaStreamSynchronize(bench.stream);
        must(cudaStreamEndCapture(bench.stream, &graph));
        must(cudaGraphInstantiateWithFlags(&replay, graph, 0));
        must(cudaGraphDestroy(graph));
        for (int i = 0; i < 3; i++)
            must(cudaGraphLaunch(replay, bench.stream));
        must(cudaGraphExecDestroy(replay));
        bench.download(host, x, count);
    });
}

/* Runs `mirror`, and puts the total in place of the first number. */
extern "C" int cooperating(const char *name, float *host) {
    return status_of([&, bug = mistake{name}] {
        workbench bench;
        const float zero = 0;
        float *x = bench.upload(host, count), *total = bench.upload(&zero, 1);
        auto kernel = bug == "no barrier"    ? mirror<flaw::no_barrier>
                      : bug == "exited lane" ? mirror<flaw::exited_lane>
                                             : mirror<flaw::none>;
        kernel<<<1, count, 0, bench.stream>>>(x, total);
        bench.download(host, x, count);
        bench.download(host, total, 1);
    });
}
