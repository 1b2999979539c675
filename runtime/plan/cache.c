#include "runtime/plan/cache.h"

#include <string.h>

/* Bounds the cache of a very large graph, for which TN_CACHED_PLANS would be too many. */
enum { MOST_CACHED_BYTES = 16 << 20 };

/* A key is, for each import, its rank, its dimensions and, if planning reads them, its elements,
 * padded to whole words. */
static size_t element_bytes(const tn_import *import, const tn_tensor *tensor) {
    return import->with_elements ? tn_tensor_bytes(tensor) : 0;
}

static size_t words_for(size_t bytes) {
    return (bytes + sizeof(int64_t) - 1) / sizeof(int64_t);
}

static bool key_matches(const int64_t *key, const tn_segment *segment, const tn_tensor *tensors) {
    for (int i = 0; i < segment->import_count; i++) {
        const tn_tensor *tensor = &tensors[segment->imports[i].value];
        if (*key++ != tensor->rank)
            return false;
        for (int axis = 0; axis < tensor->rank; axis++)
            if (*key++ != tensor->dims[axis])
                return false;
        size_t bytes = element_bytes(&segment->imports[i], tensor);
        if (bytes && memcmp(key, tensor->data, bytes) != 0)
            return false;
        key += words_for(bytes);
    }
    return true;
}

static tenon_status write_key(tn_plan *plan, const tn_segment *segment, const tn_tensor *tensors) {
    size_t words = 0;
    for (int i = 0; i < segment->import_count; i++) {
        const tn_tensor *tensor = &tensors[segment->imports[i].value];
        words += 1 + (size_t)tensor->rank + words_for(element_bytes(&segment->imports[i], tensor));
    }
    int64_t *key = tn_pool_alloc(&plan->pool, words, sizeof *key);
    TN_TRY_ALLOC(plan->key = key);
    for (int i = 0; i < segment->import_count; i++) {
        const tn_tensor *tensor = &tensors[segment->imports[i].value];
        *key++ = tensor->rank;
        for (int axis = 0; axis < tensor->rank; axis++)
            *key++ = tensor->dims[axis];
        size_t bytes = element_bytes(&segment->imports[i], tensor);
        if (bytes)
            memcpy(key, tensor->data, bytes);
        key += words_for(bytes);
    }
    return TENON_OK;
}

static void make_room(tn_plan_cache *cache) {
    size_t bytes = 0;
    int kept = 0;
    for (; kept < cache->count && kept < TN_CACHED_PLANS - 1 && bytes < MOST_CACHED_BYTES; kept++)
        bytes += cache->plans[kept]->pool.total;
    while (cache->count > kept)
        tn_plan_free(cache->plans[--cache->count]);
}

tenon_status tn_plan_cache_get(tn_plan_cache *cache, const tn_program *program,
                               const tn_segment *segment, tn_tensor *tensors, void *const *streams,
                               tn_plan **plan) {
    int found = 0;
    while (found < cache->count && !key_matches(cache->plans[found]->key, segment, tensors))
        found++;
    if (found < cache->count) {
        *plan = cache->plans[found];
    } else {
        make_room(cache);
        TN_TRY(tn_plan_create(program, segment, tensors, streams, plan));
        if (write_key(*plan, segment, tensors) != TENON_OK) {
            tn_plan_free(*plan);
            return TENON_OUT_OF_MEMORY;
        }
        found = cache->count++;
    }
    for (; found > 0; found--)
        cache->plans[found] = cache->plans[found - 1];
    cache->plans[0] = *plan;
    return TENON_OK;
}

void tn_plan_cache_clear(tn_plan_cache *cache) {
    while (cache->count > 0)
        tn_plan_free(cache->plans[--cache->count]);
}
