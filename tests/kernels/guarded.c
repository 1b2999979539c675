#include "tests/kernels/guarded.h"

#include <stdlib.h>
#include <string.h>

/* A multiple of any device's alignment. */
enum { GUARD_BYTES = 512 };

static size_t block_bytes(const guarded_memory *memory) {
    return memory->lead + memory->bytes + GUARD_BYTES;
}

tenon_status guarded_create(guarded_memory *memory, memory_place place, size_t bytes, size_t shift,
                            const void *initial, unsigned char poison) {
    *memory = (guarded_memory){
        .bytes = bytes, .place = place, .lead = GUARD_BYTES + shift, .poison = poison};
    TN_TRY_ALLOC(memory->host_block = tn_system_alloc(block_bytes(memory)));
    memory->data = memory->contents = memory->host_block + memory->lead;
    memset(memory->host_block, poison, block_bytes(memory));
    if (initial)
        memcpy(memory->contents, initial, bytes);
    if (!place.ops)
        return TENON_OK;
    void *block;
    TN_TRY(place.ops->allocate(place.index, block_bytes(memory), &block));
    memory->device_block = block;
    memory->data = memory->device_block + memory->lead;
    return place.ops->upload(place.index, place.stream, block, memory->host_block,
                             block_bytes(memory));
}

tenon_status guarded_check(guarded_memory *memory, const char *what) {
    if (!memory->data)
        return TENON_OK;
    if (memory->device_block)
        TN_TRY(memory->place.ops->download(memory->place.stream, memory->host_block,
                                           memory->device_block, block_bytes(memory)));
    for (size_t i = 0; i < GUARD_BYTES; i++) {
        if (*(memory->contents - 1 - i) != memory->poison)
            return tn_fail(TENON_RUNTIME_ERROR, "it wrote before the start of %s", what);
        if (memory->contents[memory->bytes + i] != memory->poison)
            return tn_fail(TENON_RUNTIME_ERROR, "it wrote past the end of %s", what);
    }
    return TENON_OK;
}

void guarded_free(guarded_memory *memory) {
    if (memory->device_block)
        memory->place.ops->free(memory->place.index, memory->device_block);
    if (memory->host_block)
        tn_system_free(memory->host_block);
    *memory = (guarded_memory){0};
}
