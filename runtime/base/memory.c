#include "runtime/base/memory.h"

#include "runtime/base/platform.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { POOL_ALIGNMENT = 16, SMALLEST_POOL_BLOCK = 2048, LARGEST_POOL_BLOCK = 256 * 1024 };

struct tn_pool_block {
    struct tn_pool_block *next;
};

static void *allocate_from_system(void *user, size_t bytes) {
    (void)user;
    return tn_system_alloc(bytes);
}

static void free_to_system(void *user, void *memory) {
    (void)user;
    tn_system_free(memory);
}

static tn_allocator current = {allocate_from_system, free_to_system, NULL};
static atomic_bool has_allocated;

tn_allocator tn_set_allocator(tn_allocator allocator) {
    tn_allocator previous = current;
    current = allocator;
    return previous;
}

bool tn_has_allocated(void) {
    return atomic_load_explicit(&has_allocated, memory_order_relaxed);
}

void tn_trim_heap(void) {
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}

void *tn_alloc(size_t bytes) {
    if (!tn_has_allocated())
        has_allocated = true;
    void *memory = bytes <= TN_MAX_BYTES ? current.allocate(current.user, bytes ? bytes : 1) : NULL;
    if (!memory)
        tn_error_set("out of memory: cannot allocate %zu bytes", bytes);
    return memory;
}

/* A product that is too large stays too large, instead of wrapping round. */
static size_t saturated_product(size_t count, size_t size) {
    return size && count > TN_MAX_BYTES / size ? TN_MAX_BYTES + 1 : count * size;
}

void *tn_alloc_zeroed(size_t count, size_t size) {
    size_t bytes = saturated_product(count, size);
    void *memory = tn_alloc(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void tn_free(void *memory) {
    if (memory)
        current.free(current.user, memory);
}

tenon_status tn_reserve(void *array, int *capacity, int needed, size_t item_size) {
    if (needed <= *capacity)
        return TENON_OK;
    if (needed > INT_MAX / 2)
        return tn_fail(TENON_OUT_OF_MEMORY, "out of memory: a list of %d items", needed);
    int grown = *capacity * 2 > needed ? *capacity * 2 : needed + 7;
    void *old_items;
    void *items = tn_alloc_zeroed((size_t)grown, item_size);
    TN_TRY_ALLOC(items);
    memcpy(&old_items, array, sizeof old_items);
    if (old_items)
        memcpy(items, old_items, (size_t)*capacity * item_size);
    tn_free(old_items);
    memcpy(array, &items, sizeof items);
    *capacity = grown;
    return TENON_OK;
}

static bool add_pool_block(tn_pool *pool, size_t at_least) {
    size_t bytes = pool->total < LARGEST_POOL_BLOCK ? pool->total : LARGEST_POOL_BLOCK;
    if (bytes < at_least + SMALLEST_POOL_BLOCK)
        bytes = at_least + SMALLEST_POOL_BLOCK;
    struct tn_pool_block *block = tn_alloc(POOL_ALIGNMENT + bytes);
    if (!block)
        return false;
    block->next = pool->blocks;
    *pool = (tn_pool){block, (char *)block + POOL_ALIGNMENT, bytes, pool->total + bytes};
    return true;
}

void *tn_pool_alloc(tn_pool *pool, size_t count, size_t size) {
    size_t bytes = (saturated_product(count, size) + POOL_ALIGNMENT - 1) & -(size_t)POOL_ALIGNMENT;
    if ((!pool->next || bytes > pool->left) && !add_pool_block(pool, bytes))
        return NULL;
    void *memory = pool->next;
    pool->next += bytes;
    pool->left -= bytes;
    return memset(memory, 0, bytes);
}

void *tn_pool_copy(tn_pool *pool, const void *items, size_t count, size_t size) {
    void *copy = tn_pool_alloc(pool, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

char *tn_pool_string(tn_pool *pool, const char *text, size_t length) {
    char *copy = tn_pool_alloc(pool, length + 1, 1);
    return copy && length ? memcpy(copy, text, length) : copy;
}

char *tn_pool_format(tn_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = tn_pool_alloc(pool, bytes, 1);
    if (text) {
        va_start(arguments, format);
        (void)vsnprintf(text, bytes, format, arguments);
        va_end(arguments);
    }
    return text;
}

void tn_pool_free(tn_pool *pool) {
    while (pool->blocks) {
        struct tn_pool_block *block = pool->blocks;
        pool->blocks = block->next;
        tn_free(block);
    }
    *pool = (tn_pool){0};
}
