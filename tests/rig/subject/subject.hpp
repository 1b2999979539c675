/* A small CUDA program for the rig's own tests. It makes the mistake that it is asked to make. */
#ifndef TENON_TESTS_RIG_SUBJECT_SUBJECT_HPP
#define TENON_TESTS_RIG_SUBJECT_SUBJECT_HPP

#include <cuda_runtime_api.h>

#include <cstring>
#include <exception>
#include <vector>

/* Leaves the program, with the library's status as its result. */
struct refusal : std::exception {
    int status;

    explicit refusal(int given) : status(given) {
    }
};

inline void must(int status) {
    if (status)
        throw refusal{status};
}

template <typename Body> int status_of(const Body &body) {
    try {
        body();
        return 0;
    } catch (const refusal &caught) {
        return caught.status;
    }
}

struct mistake {
    const char *name;

    bool operator==(const char *other) const {
        return strcmp(name, other) == 0;
    }
};

/* A stream on the current device, and the memory that was used with it. */
struct workbench {
    cudaStream_t stream = nullptr;
    std::vector<void *> allocations;

    workbench() {
        must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }

    ~workbench() {
        for (void *memory : allocations)
            cudaFree(memory);
        cudaStreamDestroy(stream);
    }

    float *allocate(size_t count) {
        void *memory;
        must(cudaMalloc(&memory, count * sizeof(float)));
        allocations.push_back(memory);
        return static_cast<float *>(memory);
    }

    float *upload(const float *from, size_t count) {
        float *to = allocate(count);
        must(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyHostToDevice, stream));
        return to;
    }

    void download(float *to, const float *from, size_t count) const {
        must(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToHost, stream));
        must(cudaStreamSynchronize(stream));
    }
};

#endif
