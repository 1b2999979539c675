#include "runtime/plan/arena.h"

#include <stdlib.h>
#include <string.h>

typedef struct gap {
    size_t begin, end;
} gap;

typedef struct arena {
    gap *gaps; /* by address; no two touch */
    int gap_count;
    size_t top;
} arena;

static void remove_gap(arena *space, int index) {
    space->gap_count--;
    memmove(space->gaps + index, space->gaps + index + 1,
            (size_t)(space->gap_count - index) * sizeof(gap));
}

/* The tightest gap that fits; else the arena grows, from a gap at its top if there is one. */
static size_t take(arena *space, size_t bytes) {
    gap *best = NULL, *last = space->gap_count ? &space->gaps[space->gap_count - 1] : NULL;
    for (gap *each = space->gaps; last && each <= last; each++) {
        size_t room = each->end - each->begin;
        if (room >= bytes && (!best || room < best->end - best->begin))
            best = each;
    }
    if (!best && last && last->end == space->top) {
        best = last;
        space->top = best->end = best->begin + bytes;
    }
    if (!best) {
        space->top += bytes;
        return space->top - bytes;
    }
    size_t offset = best->begin;
    best->begin += bytes;
    if (best->begin == best->end)
        remove_gap(space, (int)(best - space->gaps));
    return offset;
}

static void give_back(arena *space, gap freed) {
    int index = space->gap_count;
    while (index > 0 && space->gaps[index - 1].begin > freed.begin)
        index--;
    if (index < space->gap_count && space->gaps[index].begin == freed.end) {
        freed.end = space->gaps[index].end;
        remove_gap(space, index);
    }
    if (index > 0 && space->gaps[index - 1].end == freed.begin) {
        space->gaps[index - 1].end = freed.end;
        return;
    }
    memmove(space->gaps + index + 1, space->gaps + index,
            (size_t)(space->gap_count++ - index) * sizeof(gap));
    space->gaps[index] = freed;
}

static int by_last_step(const void *a, const void *b) {
    const tn_block *left = *(const tn_block *const *)a, *right = *(const tn_block *const *)b;
    return left->last != right->last ? left->last - right->last : (left > right) - (left < right);
}

static size_t padded_size(const tn_block *block, size_t alignment) {
    return ((block->bytes ? block->bytes : 1) + alignment - 1) & ~(alignment - 1);
}

tenon_status tn_plan_arena(tn_block *blocks, int count, size_t alignment, size_t *arena_bytes) {
    arena space = {.gaps = tn_alloc_zeroed((size_t)count, sizeof(gap) + sizeof(tn_block *))};
    TN_TRY_ALLOC(space.gaps);
    const tn_block **endings = (const tn_block **)(space.gaps + count);
    for (int i = 0; i < count; i++)
        endings[i] = &blocks[i];
    qsort(endings, (size_t)count, sizeof(tn_block *), by_last_step);
    for (int i = 0, ended = 0; i < count && space.top <= TN_MAX_BYTES; i++) {
        for (; endings[ended]->last < blocks[i].first; ended++) {
            size_t offset = endings[ended]->offset;
            give_back(&space, (gap){offset, offset + padded_size(endings[ended], alignment)});
        }
        blocks[i].offset = take(&space, padded_size(&blocks[i], alignment));
    }
    tn_free(space.gaps);
    *arena_bytes = space.top;
    if (space.top > TN_MAX_BYTES)
        return tn_fail(TENON_OUT_OF_MEMORY, "the activations need over %zu bytes", TN_MAX_BYTES);
    return TENON_OK;
}
