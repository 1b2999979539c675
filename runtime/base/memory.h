/* All of tenon's host memory. What returns NULL here has set the error message. */
#ifndef TENON_RUNTIME_BASE_MEMORY_H
#define TENON_RUNTIME_BASE_MEMORY_H

#include "runtime/base/error.h"

#include <stdbool.h>

enum { TN_ALIGNMENT = 64 };

/* Far above any real size, and low enough that adding a few such sizes cannot overflow. */
#define TN_MAX_BYTES ((size_t)1 << 46)

typedef struct tn_allocator {
    void *(*allocate)(void *user, size_t bytes); /* aligned to TN_ALIGNMENT; never asked for 0 */
    void (*free)(void *user, void *memory);
    void *user;
} tn_allocator;

/* Returns the previous allocator. */
tn_allocator tn_set_allocator(tn_allocator allocator);
/* Whether any allocator has been asked for memory yet. */
bool tn_has_allocated(void);
/* Has the C library give its free pages back to the system, where it offers that. */
void tn_trim_heap(void);

/* Uninitialised, and aligned to TN_ALIGNMENT. */
void *tn_alloc(size_t bytes);
void *tn_alloc_zeroed(size_t count, size_t size);
void tn_free(void *memory);

/* `*array` (pass its address) gets room for `needed` items; new room is zeroed. */
tenon_status tn_reserve(void *array, int *capacity, int needed, size_t item_size);

static inline size_t tn_align_up(size_t bytes) {
    return (bytes + TN_ALIGNMENT - 1) & ~(size_t)(TN_ALIGNMENT - 1);
}

/* Many small allocations that are freed together. Starts zeroed. */
typedef struct tn_pool {
    struct tn_pool_block *blocks;
    char *next;
    size_t left;
    size_t total;
} tn_pool;

/* Zeroed, and aligned for any scalar. */
void *tn_pool_alloc(tn_pool *pool, size_t count, size_t size);
void *tn_pool_copy(tn_pool *pool, const void *items, size_t count, size_t size);
char *tn_pool_string(tn_pool *pool, const char *text, size_t length);
char *tn_pool_format(tn_pool *pool, const char *format, ...) TN_PRINTF(2);
void tn_pool_free(tn_pool *pool);

#endif
