/* The transforms of Winograd's convolution with 3x3 filters, with a channel in each lane. Each is a
 * transform of a line, F(2, 3) or F(4, 3), applied along one axis and then along the other. */
#ifndef TENON_SIMD_VECTOR_WINOGRAD_H
#define TENON_SIMD_VECTOR_WINOGRAD_H

#include "backends/simd/vector/elementwise.h"

/* F(2, 3) interpolates at 0, 1, -1 and infinity; F(4, 3) at 0, P, -P, Q, -Q and infinity. These
 * points are exact in binary, and lose less precision than the usual 1 and 2. */
#define POINT_P 0.625F
#define POINT_Q 1.5F
#define POINT_P2 (POINT_P * POINT_P)
#define POINT_Q2 (POINT_Q * POINT_Q)

VEC_INLINE vec add_scaled(vec x, float factor, vec y) {
    return vec_fma(vec_set(factor), y, x);
}

/* A filter's polynomial at `point` and at its negative, times `scale`. */
VEC_INLINE void evaluate_filter(const vec *g, float point, float scale, vec *out) {
    const vec even = vec_mul(add_scaled(g[0], point * point, g[2]), vec_set(scale));
    out[0] = add_scaled(even, point * scale, g[1]);
    out[1] = add_scaled(even, -point * scale, g[1]);
}

VEC_INLINE void filter_line(int side, const vec *g, vec *out) {
    if (side == 2) {
        out[0] = g[0];
        evaluate_filter(g, 1.0F, 0.5F, out + 1);
    } else {
        out[0] = vec_mul(g[0], vec_set(1.0F / (POINT_P2 * POINT_Q2)));
        evaluate_filter(g, POINT_P, 0.5F / (POINT_P2 * (POINT_P2 - POINT_Q2)), out + 1);
        evaluate_filter(g, POINT_Q, 0.5F / (POINT_Q2 * (POINT_Q2 - POINT_P2)), out + 3);
    }
    out[side + 1] = g[2];
}

VEC_INLINE void input_line(int side, const vec *d, vec *out) {
    if (side == 2) {
        out[0] = vec_sub(d[0], d[2]);
        out[1] = vec_add(d[2], d[1]);
        out[2] = vec_sub(d[2], d[1]);
        out[3] = vec_sub(d[3], d[1]);
        return;
    }
    const vec even_p = add_scaled(d[4], -POINT_Q2, d[2]);
    const vec odd_p = add_scaled(d[3], -POINT_Q2, d[1]);
    const vec even_q = add_scaled(d[4], -POINT_P2, d[2]);
    const vec odd_q = add_scaled(d[3], -POINT_P2, d[1]);
    out[0] = add_scaled(add_scaled(d[4], -(POINT_P2 + POINT_Q2), d[2]), POINT_P2 * POINT_Q2, d[0]);
    out[1] = add_scaled(even_p, POINT_P, odd_p);
    out[2] = add_scaled(even_p, -POINT_P, odd_p);
    out[3] = add_scaled(even_q, POINT_Q, odd_q);
    out[4] = add_scaled(even_q, -POINT_Q, odd_q);
    out[5] = add_scaled(add_scaled(d[5], -(POINT_P2 + POINT_Q2), d[3]), POINT_P2 * POINT_Q2, d[1]);
}

VEC_INLINE void output_line(int side, const vec *m, vec *out) {
    const vec even_p = vec_add(m[1], m[2]);
    const vec odd_p = vec_sub(m[1], m[2]);
    if (side == 2) {
        out[0] = vec_add(m[0], even_p);
        out[1] = vec_add(m[3], odd_p);
        return;
    }
    const vec even_q = vec_add(m[3], m[4]);
    const vec odd_q = vec_sub(m[3], m[4]);
    out[0] = vec_add(vec_add(m[0], even_p), even_q);
    out[1] = add_scaled(vec_mul(odd_p, vec_set(POINT_P)), POINT_Q, odd_q);
    out[2] = add_scaled(vec_mul(even_p, vec_set(POINT_P2)), POINT_Q2, even_q);
    out[3] = add_scaled(add_scaled(m[5], POINT_P2 * POINT_P, odd_p), POINT_Q2 * POINT_Q, odd_q);
}

typedef enum line_transform { FILTER_LINE, INPUT_LINE, OUTPUT_LINE } line_transform;
typedef vec vec_square[SIMD_MAX_PATCH][SIMD_MAX_PATCH];

VEC_INLINE void transform_line(line_transform kind, int side, const vec *in, vec *out) {
    if (kind == FILTER_LINE)
        filter_line(side, in, out);
    else if (kind == INPUT_LINE)
        input_line(side, in, out);
    else
        output_line(side, in, out);
}

/* Transforms column x, which holds `size` values, across the rows that the first pass made. */
VEC_INLINE void transform_column(line_transform kind, int side, int size, vec_square rows, int x,
                                 vec *out) {
    vec column[SIMD_MAX_PATCH];
    VEC_UNROLL
    for (int y = 0; y < size; y++)
        column[y] = rows[y][x];
    transform_line(kind, side, column, out);
}

/* Filters and patches: from a few rows of values to one value in each plane. */
VEC_INLINE void to_planes(line_transform kind, int height, int width, const float *const *sources,
                          size_t count, float *planes, size_t plane_stride) {
    const int source_rows = kind == FILTER_LINE ? 3 : height + 2;
    const int source_columns = kind == FILTER_LINE ? 3 : width + 2;
    for (size_t i = 0; i < count; i += VEC_LANES) {
        vec_square rows;
        vec line[SIMD_MAX_PATCH];
        VEC_UNROLL
        for (int y = 0; y < source_rows; y++) {
            VEC_UNROLL
            for (int x = 0; x < source_columns; x++)
                line[x] = vec_load_edge(sources[y * source_columns + x] + i, count - i);
            transform_line(kind, width, line, rows[y]);
        }
        VEC_UNROLL
        for (int x = 0; x < width + 2; x++) {
            transform_column(kind, height, source_rows, rows, x, line);
            VEC_UNROLL
            for (int y = 0; y < height + 2; y++)
                vec_store(planes + (size_t)(x * (height + 2) + y) * plane_stride + i, line[y]);
        }
    }
}

VEC_INLINE void to_planes_of_size(line_transform kind, simd_tile_size size,
                                  const float *const *sources, size_t count, float *planes,
                                  size_t plane_stride) {
    if (size.width == 2)
        to_planes(kind, 2, 2, sources, count, planes, plane_stride);
    else if (size.height == 2)
        to_planes(kind, 2, 4, sources, count, planes, plane_stride);
    else
        to_planes(kind, 4, 4, sources, count, planes, plane_stride);
}

static void winograd_filters(simd_tile_size size, const float *filters, size_t count, float *planes,
                             size_t plane_stride) {
    const float *taps[9];
    for (size_t i = 0; i < 9; i++)
        taps[i] = filters + i * count;
    to_planes_of_size(FILTER_LINE, size, taps, count, planes, plane_stride);
}

static void winograd_input(simd_tile_size size, const float *const *pixels, size_t channels,
                           float *planes, size_t plane_stride) {
    to_planes_of_size(INPUT_LINE, size, pixels, channels, planes, plane_stride);
}

VEC_INLINE void store_pixels(int width, const simd_winograd_tile *tile, size_t first, size_t count,
                             vec *line) {
    result_block block = {width, 1, count, first, tile->pixel_stride};
    if (tile->width == (size_t)width) {
        store_results(&tile->epilogue, block, line, tile->out);
        return;
    }
    block.rows = 1;
    VEC_UNROLL
    for (size_t x = 0; x + 1 < (size_t)width; x++, block.first += block.stride)
        if (x < tile->width)
            store_results(&tile->epilogue, block, line + x, tile->out);
}

/* Planes are in column-major order, so the second pass here yields rows of pixels. */
VEC_INLINE void from_planes(int height, int width, simd_winograd_tile tile) {
    for (size_t i = 0; i < tile.channels; i += VEC_LANES) {
        const size_t left = tile.channels - i;
        vec_square columns;
        vec line[SIMD_MAX_PATCH];
        VEC_UNROLL
        for (int x = 0; x < width + 2; x++) {
            VEC_UNROLL
            for (int y = 0; y < height + 2; y++) {
                const size_t plane = (size_t)x * (size_t)(height + 2) + (size_t)y;
                line[y] = vec_load_edge(tile.planes + plane * tile.plane_stride + i, left);
            }
            output_line(height, line, columns[x]);
        }
        const vec bias = load_bias(&tile.epilogue, i, left);
        VEC_UNROLL
        for (size_t y = 0; y < (size_t)height; y++) {
            transform_column(OUTPUT_LINE, width, width + 2, columns, (int)y, line);
            VEC_UNROLL
            for (int x = 0; x < width; x++)
                line[x] = vec_add(line[x], bias);
            if (y < tile.height)
                store_pixels(width, &tile, y * tile.row_stride + i, left, line);
        }
    }
}

static void winograd_output(const simd_winograd_tile *tile) {
    if (tile->size.width == 2)
        from_planes(2, 2, *tile);
    else if (tile->size.height == 2)
        from_planes(2, 4, *tile);
    else
        from_planes(4, 4, *tile);
    for (size_t y = 0; y < tile->height; y++) {
        activate_results(&tile->epilogue, tile->out + y * tile->row_stride, tile->width,
                         tile->channels, tile->pixel_stride);
    }
}

#endif
