/* Aligned memory for the tests' own allocators. Windows has a separate call to free it. */
#ifndef TENON_TESTS_SUPPORT_ALIGNED_H
#define TENON_TESTS_SUPPORT_ALIGNED_H

#include <stdbool.h>
#include <stdlib.h>

#ifdef _WIN32
#include <malloc.h>

static inline bool allocate_aligned(void **memory, size_t alignment, size_t bytes) {
    return (*memory = _aligned_malloc(bytes, alignment)) != NULL;
}

static inline void free_aligned(void *memory) {
    _aligned_free(memory);
}
#else
static inline bool allocate_aligned(void **memory, size_t alignment, size_t bytes) {
    return posix_memalign(memory, alignment, bytes) == 0;
}

static inline void free_aligned(void *memory) {
    free(memory);
}
#endif

#endif
