/* Weights of four bits times rows that are rounded to bytes, block by block. The sums within a
 * block are exact integers. */
#ifndef TENON_SIMD_NARROW_ROUNDED_NIBBLES_H
#define TENON_SIMD_NARROW_ROUNDED_NIBBLES_H

#include "backends/simd/narrow/ivec.h"

enum { NIBBLE_ROWS = VEC_LANES == 16 ? 6 : 4, NIBBLE_STREAMS = 4 };

static void round_row(const float *x, size_t depth, size_t block_depth, char *row) {
    for (size_t first = 0; first < depth; first += block_depth) {
        const size_t count = simd_min(block_depth, depth - first);
        vec largest = vec_zero(), spoilt = vec_zero(), sum = vec_zero();
        for (size_t i = 0; i < count; i += VEC_LANES) {
            const vec part = vec_load_some(x + first + i, count - i);
            largest = vec_at_least(largest, vec_abs(part));
            spoilt = vec_fma(part, vec_zero(), spoilt); /* NaN, unless all are finite */
        }
        const float most = vec_max_lanes(largest), factor = most > 1e-30F ? INT8_MAX / most : 0;
        char *bytes = row + sizeof(simd_rounded_block);
        memset(bytes + count, 0, block_depth - count);
        for (size_t i = 0; i < count; i += VEC_LANES) {
            const ivec whole =
                ivec_from_floats(vec_mul(vec_load_some(x + first + i, count - i), vec_set(factor)));
            sum = vec_add(sum, ivec_to_floats(whole));
            ivec_store_bytes(bytes + i, ivec_and(whole, ivec_set(UINT8_MAX)));
        }
        const float nan_or_zero = vec_sum_lanes(spoilt);
        const simd_rounded_block about = {most / INT8_MAX + nan_or_zero,
                                          nan_or_zero == 0 ? -8 * (int32_t)vec_sum_lanes(sum) : 0};
        memcpy(row, &about, sizeof about);
        row = bytes + block_depth;
    }
}

VEC_INLINE void add_nibbles(int rows, const char *x, size_t row_bytes, const uint32_t *words,
                            int shift, ivec sums[][PANEL_VECTORS]) {
    ivec weights[PANEL_VECTORS];
    VEC_UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        const ivec word = ivec_load(words + v * VEC_LANES);
        weights[v] = ivec_and(shift ? ivec_shift_right(word, 4) : word, ivec_set(0x0F0F0F0F));
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        int32_t four;
        memcpy(&four, x + (size_t)r * row_bytes, sizeof four);
        VEC_UNROLL
        for (int v = 0; v < PANEL_VECTORS; v++)
            sums[r][v] = ivec_add_products(sums[r][v], weights[v], ivec_set(four));
    }
}

VEC_INLINE float scale_at(const char *block) {
    float scale;
    memcpy(&scale, block + offsetof(simd_rounded_block, scale), sizeof scale);
    return scale;
}

VEC_INLINE int32_t offset_at(const char *block) {
    int32_t offset;
    memcpy(&offset, block + offsetof(simd_rounded_block, offset), sizeof offset);
    return offset;
}

/* The sums count each weight from 8. */
static void add_zeros(const char *x, const float *scales, float *totals) {
    const vec factor = vec_set(scale_at(x) * (float)offset_at(x) / 8);
    for (size_t at = 0; at < PANEL_WIDTH; at += VEC_LANES) {
        const vec zero = vec_mul(vec_load(scales + at), vec_load(scales + PANEL_WIDTH + at));
        vec_store(totals + at, vec_fma(zero, factor, vec_load(totals + at)));
    }
}

VEC_INLINE void add_block(const ivec *sums, const char *x, const float *scales, float *totals) {
    const vec scale = vec_set(scale_at(x));
    VEC_UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        const size_t at = v * VEC_LANES;
        vec_store(totals + at, vec_fma(vec_mul(ivec_to_floats(sums[v]), scale),
                                       vec_load(scales + at), vec_load(totals + at)));
    }
}

/* `count` blocks from `first` on, for several rows. Or for one row, which waits on memory, as many
 * more for each further stream. */
VEC_INLINE void sum_blocks(int rows, int streams, const simd_rounded_product *p, const char *x,
                           size_t first, size_t count, float *totals) {
    const size_t depth = p->block_depth, header = (size_t)PANEL_WIDTH * (p->has_zeros ? 2 : 1);
    const size_t block_size = header + depth / SIMD_WORD_NIBBLES * PANEL_WIDTH;
    const size_t x_size = sizeof(simd_rounded_block) + depth,
                 lines = (size_t)rows * (size_t)streams;
    const size_t x_gap = streams > 1 ? count * x_size : p->row_bytes;
    const size_t block_gap = streams > 1 ? count * block_size : 0;
    const size_t total_gap = streams > 1 ? 0 : PANEL_WIDTH;
    const float *block = p->panel + first * block_size;
    for (x += first * x_size; count > 0; count--, x += x_size, block += block_size) {
        const uint32_t *words = (const uint32_t *)block + header;
        ivec sums[NIBBLE_ROWS][PANEL_VECTORS];
        VEC_UNROLL
        for (size_t i = 0; i < lines; i++) {
            VEC_UNROLL
            for (int v = 0; v < PANEL_VECTORS; v++)
                sums[i][v] = ivec_set(offset_at(x + i * x_gap));
        }
        for (size_t k = 0; k < depth; k += SIMD_WORD_NIBBLES, words += PANEL_WIDTH) {
            VEC_UNROLL
            for (size_t s = 0; s < (size_t)streams; s++) {
                const char *bytes = x + s * x_gap + sizeof(simd_rounded_block) + k;
                add_nibbles(rows, bytes, x_gap, words + s * block_gap, 0, sums + s);
                add_nibbles(rows, bytes + 4, x_gap, words + s * block_gap, 4, sums + s);
            }
        }
        VEC_UNROLL
        for (size_t i = 0; i < lines; i++)
            add_block(sums[i], x + i * x_gap, block + i * block_gap, totals + i * total_gap);
        for (size_t i = 0; p->has_zeros && i < lines; i++)
            add_zeros(x + i * x_gap, block + i * block_gap, totals + i * total_gap);
    }
}

static void multiply_rounded(const simd_rounded_product *p) {
    const size_t streamed = simd_prefers_streams(VEC_LANES) ? p->blocks / NIBBLE_STREAMS : 0;
    const size_t odd_blocks = p->blocks - streamed * NIBBLE_STREAMS;
    for (size_t first = 0; first < p->row_count;) {
        const size_t rows = p->row_count - first >= NIBBLE_ROWS ? NIBBLE_ROWS : 1;
        const char *x = p->rows + first * p->row_bytes;
        _Alignas(vec) float totals[NIBBLE_ROWS * PANEL_WIDTH];
        memset(totals, 0, rows * PANEL_WIDTH * sizeof(float));
        if (rows == 1) {
            sum_blocks(1, NIBBLE_STREAMS, p, x, 0, streamed, totals);
            sum_blocks(1, 1, p, x, p->blocks - odd_blocks, odd_blocks, totals);
        } else {
            for (size_t r = 0; r < rows; r++)
                for (size_t at = 0; at < p->columns; at += SIMD_MAX_LANES)
                    vec_prefetch_l2(p->out + (first + r) * p->out_stride + at, 0);
            sum_blocks(NIBBLE_ROWS, 1, p, x, 0, p->blocks, totals);
        }
        for (size_t r = 0; r < rows; r++, first++) {
            for (size_t at = 0; at < p->columns; at += VEC_LANES) {
                const size_t count = p->columns - at, place = first * p->out_stride + at;
                vec y = vec_load(totals + r * PANEL_WIDTH + at);
                y = p->bias ? vec_add(y, vec_load_edge(p->bias + at, count)) : y;
                y = p->residual ? vec_add(y, vec_load_edge(p->residual + place, count)) : y;
                vec_store_edge(p->out + place, count, y);
            }
        }
    }
}

#endif
