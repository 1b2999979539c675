/* What the files of the stand-in CUDA runtime share. */
#ifndef TENON_TESTS_RIG_LIBRARIES_RUNTIME_HPP
#define TENON_TESTS_RIG_LIBRARIES_RUNTIME_HPP

#include "tests/rig/gpu/stream.hpp"

#include <cuda_runtime_api.h>

namespace rig {

inline cudaError_t runtime_call(const char *name, role kind, const std::function<void()> &body) {
    return static_cast<cudaError_t>(call(nullptr, name, kind, body));
}

inline cudaError_t runtime_call(const char *name, const std::function<void()> &body) {
    return runtime_call(name, role::plain, body);
}

template <typename T> T &result(T *pointer) {
    require(pointer, cudaErrorInvalidValue, "the pointer for the result is NULL");
    return *pointer;
}

} // namespace rig

#endif
