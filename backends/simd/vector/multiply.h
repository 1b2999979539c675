/* The core of every product: rows read in place, times a packed panel, in register tiles of up to
 * SIMD_TILE_ROWS by PANEL_VECTORS vectors. */
#ifndef TENON_SIMD_VECTOR_MULTIPLY_H
#define TENON_SIMD_VECTOR_MULTIPLY_H

#include "backends/simd/vector/elementwise.h"

enum {
    CACHE_LINE = 64,
    MOST_TILES_BOUND_BY_MEMORY = 5,
    /* A panel this short is read best in just enough parts to keep the FMA units busy. */
    SHALLOW_DEPTH = 256,
    SHALLOW_PARTS = 8 / PANEL_VECTORS,
    STEPS_PER_ROUND = 8 / PANEL_VECTORS, /* the inner loop's unrolling */
};

/* One tile's share of a product. */
typedef struct tile_place {
    size_t first_row;
    size_t ahead_offset; /* where earlier tiles have left the prefetches, in bytes */
    size_t ahead_step;   /* from one round of prefetches to the next */
    size_t ahead_gap;    /* between those of one round */
} tile_place;

/* Row by row, with no gaps. */
typedef vec tile_sums[SIMD_TILE_ROWS * PANEL_VECTORS];

/* Only the last vector of a row can be partial. */
VEC_INLINE size_t lanes_in(int vector, int vectors, size_t columns) {
    return vector + 1 < vectors ? VEC_LANES : columns - (size_t)vector * VEC_LANES;
}

VEC_INLINE void prefetch_tile(int rows, int vectors, const float *matrix, size_t first_row,
                              size_t stride) {
    VEC_UNROLL
    for (size_t r = 0; r < (size_t)rows; r++) {
        const float *row = matrix + (first_row + r) * stride;
        VEC_UNROLL
        for (size_t bytes = 0; bytes < (size_t)vectors * sizeof(vec); bytes += CACHE_LINE)
            vec_prefetch_l1(row, bytes);
    }
}

VEC_INLINE void start_tile(int rows, int vectors, const simd_product *product, size_t first_row,
                           tile_sums sums) {
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        const vec bias = load_bias(&product->epilogue, (size_t)v * VEC_LANES,
                                   lanes_in(v, vectors, product->columns));
        VEC_UNROLL
        for (int r = 0; r < SIMD_TILE_ROWS; r++)
            sums[r * vectors + v] = r < rows ? bias : vec_zero();
    }
    if (rows == 1)
        return;
    prefetch_tile(rows, vectors, product->out, first_row, product->out_stride);
    if (product->epilogue.residual && product->epilogue.residual != product->out)
        prefetch_tile(rows, vectors, product->epilogue.residual, first_row, product->out_stride);
}

VEC_INLINE void multiply_step(int rows, int vectors, const float *const *a, size_t k,
                              const float *panel, vec *sums) {
    vec b[PANEL_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++)
        b[v] = vec_load(panel + (size_t)v * VEC_LANES);
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        const vec x = vec_set(a[r][k]);
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] = vec_accumulate(x, b[v], sums[r * vectors + v]);
    }
}

VEC_INLINE void accumulate_tile(int rows, int vectors, const simd_product *product, tile_place *at,
                                tile_sums sums) {
    const size_t width = (size_t)vectors * VEC_LANES;
    const size_t step = at->ahead_step, gap = at->ahead_gap;
    const float *panel = product->panel;
    const float *a[SIMD_TILE_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++)
        a[r] = product->rows[at->first_row + (size_t)r];
    uintptr_t ahead = (uintptr_t)product->ahead + at->ahead_offset;
    for (size_t segment = 0; segment < product->segments; segment++) {
        size_t k = product->offsets[segment];
        const size_t end = k + product->depth;
        const size_t rounds_end = end - product->depth % STEPS_PER_ROUND;
        for (; k != rounds_end; k += STEPS_PER_ROUND) {
            VEC_UNROLL
            for (int i = 0; i < vectors; i++) { /* enough for the next panel in two tiles */
                vec_prefetch_l2(NULL, ahead + (size_t)i * gap);
            }
            ahead += step;
            VEC_UNROLL
            for (int i = 0; i < STEPS_PER_ROUND; i++) {
                multiply_step(rows, vectors, a, k + (size_t)i, panel, sums);
                panel += width;
            }
        }
        for (; k != end; k++) {
            multiply_step(rows, vectors, a, k, panel, sums);
            panel += width;
        }
    }
    at->ahead_offset = ahead - (uintptr_t)product->ahead;
}

/* A single row waits on memory, which serves it best without prefetches. It cuts the panel into
 * parts, at most as many as a tile has rows, and reads them together as streams. */
VEC_INLINE void accumulate_row(size_t parts, int vectors, const simd_product *product,
                               const float *row, tile_sums sums) {
    const size_t width = (size_t)vectors * VEC_LANES;
    const size_t part = product->depth / parts;
    for (size_t segment = 0; segment < product->segments; segment++) {
        const float *a = row + product->offsets[segment];
        const float *panel = product->panel + segment * product->depth * width;
        for (size_t k = 0; k < part; k++) {
            VEC_UNROLL
            for (size_t i = 0; i < parts; i++) {
                multiply_step(1, vectors, &a, i * part + k, panel + (i * part + k) * width,
                              sums + i * (size_t)vectors);
            }
        }
        for (size_t k = part * parts; k < product->depth; k++)
            multiply_step(1, vectors, &a, k, panel + k * width, sums);
    }
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        VEC_UNROLL
        for (int i = 1; i < (int)parts; i++)
            sums[v] = vec_add(sums[v], sums[i * vectors + v]);
    }
}

VEC_INLINE void multiply_tile(int rows, int vectors, const simd_product *product, tile_place *at) {
    tile_sums sums;
    start_tile(rows, vectors, product, at->first_row, sums);
    if (rows == 1 && (product->depth <= SHALLOW_DEPTH || !simd_prefers_streams(VEC_LANES)))
        accumulate_row(SHALLOW_PARTS, vectors, product, product->rows[at->first_row], sums);
    else if (rows == 1)
        accumulate_row(SIMD_TILE_ROWS, vectors, product, product->rows[at->first_row], sums);
    else
        accumulate_tile(rows, vectors, product, at, sums);
    const result_block block = {rows, vectors, lanes_in(vectors - 1, vectors, product->columns),
                                at->first_row * product->out_stride, product->out_stride};
    store_results(&product->epilogue, block, sums, product->out);
}

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tile_##rows##x##vectors(const simd_product *product, tile_place *at) {             \
        multiply_tile(rows, vectors, product, at);                                                 \
    }
#define NAME_TILE(rows, vectors) tile_##rows##x##vectors,
#define EACH_HEIGHT(X, vectors)                                                                    \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if PANEL_VECTORS == 4
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#else
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#endif

EACH_TILE(DEFINE_TILE)

/* The usual tiles in one loop: a shallow product would spend as long between calls as in them.
 * AVX-512's tiles are twice as long, and this loop would cost them a register. */
static void multiply_whole_tiles(const simd_product *given, size_t count, tile_place *place) {
    simd_product product = *given;
    tile_place at = *place;
    product.columns = (size_t)PANEL_VECTORS * VEC_LANES;
    product.segments = 1;
    for (size_t i = 0; i < count; i++, at.first_row += SIMD_TILE_ROWS)
        multiply_tile(SIMD_TILE_ROWS, PANEL_VECTORS, &product, &at);
    *place = at;
}

static void (*const tiles[])(const simd_product *, tile_place *) = {EACH_TILE(NAME_TILE)};

/* Paces the prefetches so that they end when the product does. */
static size_t prefetch_step(const simd_product *product, size_t tile_count, size_t vectors) {
    const size_t rounds = tile_count * product->segments * (product->depth / STEPS_PER_ROUND);
    if (rounds == 0)
        return 0;
    const size_t bytes = product->ahead_count * sizeof(float);
    return simd_min(simd_divide_up(bytes, rounds * vectors), CACHE_LINE);
}

static void multiply_rows(const simd_product *product, size_t vectors) {
    const size_t tile_count = simd_divide_up(product->row_count, SIMD_TILE_ROWS);
    /* Tiles of nearly equal height: a last one of a row or two would wait on memory. */
    const size_t height = product->row_count / tile_count;
    const size_t taller = product->row_count % tile_count;
    const size_t step = prefetch_step(product, tile_count, vectors);
    tile_place at = {.ahead_step = step * vectors, .ahead_gap = step};
    /* Few rows wait on memory, which serves several streams faster than one. */
    if (tile_count <= MOST_TILES_BOUND_BY_MEMORY)
        at = (tile_place){.ahead_step = step,
                          .ahead_gap = product->ahead_count * sizeof(float) / vectors};
    size_t i = 0;
    if (VEC_LANES == 8 && product->columns == (size_t)PANEL_VECTORS * VEC_LANES &&
        product->segments == 1 && height + 1 >= SIMD_TILE_ROWS) {
        i = height == SIMD_TILE_ROWS ? tile_count : taller;
        multiply_whole_tiles(product, i, &at);
        activate_results(&product->epilogue, product->out, at.first_row, product->columns,
                         product->out_stride);
    }
    for (; i < tile_count; i++) {
        const size_t rows = height + (i < taller);
        tiles[(vectors - 1) * SIMD_TILE_ROWS + rows - 1](product, &at);
        activate_results(&product->epilogue, product->out + at.first_row * product->out_stride,
                         rows, product->columns, product->out_stride);
        at.first_row += rows;
    }
}

static void multiply(const simd_product *product) {
    const size_t vectors = simd_divide_up(product->columns, VEC_LANES);
    if (product->row_count > 1) {
        multiply_rows(product, vectors);
        return;
    }
    tiles[(vectors - 1) * SIMD_TILE_ROWS](product, &(tile_place){0});
    activate_results(&product->epilogue, product->out, 1, product->columns, 0);
}

#endif
