/* The product of bytes, exact in 32 bits, in register tiles like those of vector/multiply.h. */
#ifndef TENON_SIMD_NARROW_MULTIPLY_H
#define TENON_SIMD_NARROW_MULTIPLY_H

#include "backends/simd/narrow/rounding.h"
#if GROUP == 4
#include "backends/simd/narrow/rounded_nibbles.h"
#endif

enum { VECTOR_BYTES = VEC_LANES * GROUP, STEP_BYTES = PANEL_WIDTH * GROUP, LINE_BYTES = 64 };

/* Some rows of a product. Those past `count` repeat the last. */
typedef struct tile {
    const uint8_t *rows[SIMD_TILE_ROWS];
    size_t first, count;
    size_t ahead, ahead_step; /* the part of the next panel that it prefetches */
    ivec start[PANEL_VECTORS], sums[SIMD_TILE_ROWS][PANEL_VECTORS];
    vec scale[PANEL_VECTORS], bias[PANEL_VECTORS];
} tile;

VEC_INLINE void add_step(int rows, int vectors, const uint8_t *const *x, size_t offset,
                         const int8_t *weights, ivec sums[][PANEL_VECTORS]) {
    ivec b[PANEL_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < vectors; v++)
        b[v] = ivec_load_weights(weights + (size_t)v * VECTOR_BYTES);
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        int32_t word;
        memcpy(&word, x[r] + offset, sizeof word);
        const ivec a = ivec_set(word);
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = ivec_add_products(sums[r][v], a, b[v]);
    }
}

VEC_INLINE void sum_tile(int rows, int vectors, const simd_byte_product *p, tile *t) {
    const uint8_t *x[SIMD_TILE_ROWS];
    ivec sums[SIMD_TILE_ROWS][PANEL_VECTORS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        x[r] = t->rows[r];
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = t->start[v];
    }
    const int8_t *weights = p->panel;
    size_t ahead = t->ahead;
    for (const size_t *offset = p->offsets, *end = offset + p->steps; offset < end; offset++) {
        vec_prefetch_l2(weights, ahead);
        add_step(rows, vectors, x, *offset, weights, sums);
        weights += (size_t)vectors * VECTOR_BYTES;
        ahead += t->ahead_step;
    }
    for (size_t i = 0; SATURATES && i < p->spill_count; i++)
        add_step(rows, vectors, x, p->offsets[p->spills[i].step], p->spills[i].weights, sums);
    VEC_UNROLL
    for (int r = 0; r < rows; r++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++)
            t->sums[r][v] = sums[r][v];
    }
}

typedef void tile_function(const simd_byte_product *p, tile *t);

#define DEFINE_TILE(name, rows, vectors)                                                           \
    static void name(const simd_byte_product *p, tile *t) {                                        \
        sum_tile(rows, vectors, p, t);                                                             \
    }
DEFINE_TILE(sum_1_row, 1, PANEL_VECTORS)
DEFINE_TILE(sum_2_rows, 2, PANEL_VECTORS)
DEFINE_TILE(sum_3_rows, 3, PANEL_VECTORS)
DEFINE_TILE(sum_4_rows, 4, PANEL_VECTORS)
DEFINE_TILE(sum_5_rows, 5, PANEL_VECTORS)
DEFINE_TILE(sum_6_rows, 6, PANEL_VECTORS)
DEFINE_TILE(sum_1_vector, SIMD_TILE_ROWS, 1)
#if PANEL_VECTORS == 4
DEFINE_TILE(sum_2_vectors, SIMD_TILE_ROWS, 2)
DEFINE_TILE(sum_3_vectors, SIMD_TILE_ROWS, 3)
static tile_function *const narrow_tiles[] = {sum_1_vector, sum_2_vectors, sum_3_vectors};
#else
static tile_function *const narrow_tiles[] = {sum_1_vector};
#endif
static tile_function *const wide_tiles[] = {sum_1_row,  sum_2_rows, sum_3_rows,
                                            sum_4_rows, sum_5_rows, sum_6_rows};

/* Each column has inputs of its own, and a step's weights are 32-bit. */
static void sum_depthwise(const simd_byte_product *p, tile *t) {
    const size_t vectors = simd_divide_up(p->columns, VEC_LANES);
    for (size_t v = 0; v < vectors; v++) {
        ivec sums[SIMD_TILE_ROWS];
        VEC_UNROLL
        for (int r = 0; r < SIMD_TILE_ROWS; r++)
            sums[r] = t->start[v];
        for (size_t step = 0; step < p->steps; step++) {
            const ivec weights = ivec_load(p->panel + (step * vectors + v) * sizeof(ivec));
            const size_t offset = p->offsets[step] + v * sizeof(ivec) / GROUP;
            VEC_UNROLL
            for (int r = 0; r < SIMD_TILE_ROWS; r++) {
                const uint8_t *from = t->rows[r] + offset;
                const ivec x = GROUP == 4 ? ivec_load_bytes(from) : ivec_load_shorts(from);
                sums[r] = ivec_add_small_product(sums[r], x, weights);
            }
        }
        VEC_UNROLL
        for (int r = 0; r < SIMD_TILE_ROWS; r++)
            t->sums[r][v] = sums[r];
    }
}

static void subtract_zeros(const simd_byte_product *p, tile *t, size_t vectors) {
    for (size_t r = 0; r < t->count; r++) {
        const ivec row_sum = ivec_set(p->row_sums[t->first + r]);
        for (size_t v = 0; v < vectors; v++)
            t->sums[r][v] = ivec_sub(t->sums[r][v],
                                     ivec_mul(ivec_load(p->about.zeros + v * VEC_LANES), row_sum));
    }
}

static void store_floats(const simd_byte_product *p, const tile *t) {
    const size_t stride = p->out_stride, rows = t->count;
    for (size_t v = 0, column = 0; column < p->columns; v++, column += VEC_LANES) {
        const size_t count = p->columns - column, start = t->first * stride + column;
        const float *residual = simd_advance(p->epilogue.residual, start);
        const vec scale = t->scale[v], bias = t->bias[v];
        float *out = (float *)p->out + start;
        for (size_t r = 0; r < rows; r++) {
            vec y = vec_fma(ivec_to_floats(t->sums[r][v]), scale, bias);
            if (residual)
                y = vec_add(y, vec_load_edge(residual + r * stride, count));
            vec_store_edge(out + r * stride, count, y);
        }
    }
}

static void store_sums(const simd_byte_product *p, const tile *t) {
    for (size_t r = 0; r < t->count; r++) {
        int32_t sums[PANEL_WIDTH];
        memcpy(sums, t->sums[r], sizeof sums);
        double *out = (double *)p->out + (t->first + r) * p->out_stride;
        for (size_t column = 0; column < p->columns; column++)
            out[column] = sums[column];
    }
}

static void store_bytes(const simd_byte_product *p, const tile *t, rounding to) {
    const size_t stride = p->out_stride, rows = t->count, columns = p->columns;
    uint8_t *out = (uint8_t *)p->out + t->first * stride;
    for (size_t v = 0, column = 0; column < columns; v++, column += VEC_LANES) {
        const vec scale = t->scale[v], bias = t->bias[v];
        for (size_t r = 0; r < rows; r++)
            store_rounded(out + r * stride + column, columns - column, &to,
                          vec_fma(ivec_to_floats(t->sums[r][v]), scale, bias));
    }
}

/* The same for a full panel, four vectors at a time. */
static void store_panel_bytes(const simd_byte_product *p, const tile *t, rounding to) {
    enum { ROWS = sizeof(ivec) / PANEL_WIDTH };
    const size_t stride = p->out_stride, rows = t->count;
    uint8_t *out = (uint8_t *)p->out + t->first * stride;
    vec scale[PANEL_VECTORS], bias[PANEL_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < PANEL_VECTORS; v++) {
        scale[v] = t->scale[v];
        bias[v] = t->bias[v];
    }
    for (size_t r = 0; r < rows; r += ROWS) {
        vec steps[4];
        VEC_UNROLL
        for (size_t i = 0; i < 4; i++) {
            const size_t v = i % PANEL_VECTORS,
                         row = ROWS > 1 ? simd_min(r + i / PANEL_VECTORS, rows - 1) : r;
            steps[i] = vec_fma(ivec_to_floats(t->sums[row][v]), scale[v], bias[v]);
        }
        uint8_t bytes[ROWS][PANEL_WIDTH];
        ivec_store(bytes, round_four(&to, steps));
        VEC_UNROLL
        for (size_t i = 0; i < ROWS; i++)
            memcpy(out + simd_min(r + i, rows - 1) * stride, bytes[i], PANEL_WIDTH);
    }
}

static void prefetch_floats(const simd_byte_product *p, const tile *t) {
    for (size_t r = t->first; r < t->first + t->count; r++) {
        for (size_t i = 0; i < p->columns * sizeof(float); i += LINE_BYTES) {
            vec_prefetch_l1((const float *)p->out + r * p->out_stride, i);
            if (p->epilogue.residual)
                vec_prefetch_l1(p->epilogue.residual + r * p->out_stride, i);
        }
    }
}

/* For a result of bytes, the scale and the bias count in its steps. */
static void describe_columns(const simd_byte_product *p, tile *t) {
    const vec step = vec_set(p->result ? p->result->scale : 1);
    for (size_t v = 0, column = 0; column < p->columns; v++, column += VEC_LANES) {
        const float *bias = simd_advance(p->epilogue.bias, column);
        t->start[v] = ivec_mul(ivec_load(p->about.sums + column), ivec_set(-p->zero));
        t->scale[v] = vec_div(vec_mul(vec_load(p->about.scales + column), vec_set(p->scale)), step);
        t->bias[v] = bias ? vec_div(vec_load_edge(bias, p->columns - column), step) : vec_zero();
    }
}

static void multiply_bytes(const simd_byte_product *p) {
    const size_t tiles = simd_divide_up(p->row_count, SIMD_TILE_ROWS);
    const size_t vectors = simd_divide_up(p->columns, VEC_LANES);
    const size_t share = simd_min(simd_divide_up(STEP_BYTES, tiles), LINE_BYTES);
    const size_t short_rows = p->row_count / tiles, long_tiles = p->row_count % tiles;
    const rounding to =
        rounding_to(p->result ? *p->result : (simd_byte_format){1, 0, 0}, &p->epilogue.activation);
    tile t;
    t.first = 0;
    t.ahead_step = share - vectors * VECTOR_BYTES; /* wraps, as the weights move on too */
    describe_columns(p, &t);
    for (size_t i = 0; i < tiles; i++, t.first += t.count) {
        t.count = short_rows + (i < long_tiles);
        t.ahead = (size_t)(p->next_panel - p->panel) + i * share * p->steps;
        for (size_t r = 0; r < SIMD_TILE_ROWS; r++)
            t.rows[r] = p->rows[t.first + simd_min(r, t.count - 1)] + p->shift;
        if (!p->result)
            prefetch_floats(p, &t);
        (p->is_depthwise           ? sum_depthwise
         : vectors < PANEL_VECTORS ? narrow_tiles[vectors - 1]
                                   : wide_tiles[t.count - 1])(p, &t);
        if (p->row_sums)
            subtract_zeros(p, &t, vectors);
        if (p->result && p->columns == PANEL_WIDTH)
            store_panel_bytes(p, &t, to);
        else if (p->result)
            store_bytes(p, &t, to);
        else if (p->gives_sums)
            store_sums(p, &t);
        else
            store_floats(p, &t);
    }
}

static void copy_values(const uint8_t *restrict from, size_t count, uint8_t flip,
                        void *restrict to) {
    for (size_t i = 0; i < count; i++) {
        if (GROUP == 4)
            ((uint8_t *)to)[i] = from[i] ^ flip;
        else
            ((uint16_t *)to)[i] = from[i] ^ flip;
    }
}

static int32_t sum_row(const uint8_t *row, const size_t *offsets, size_t segments, size_t steps,
                       const int8_t *ones) {
    ivec sums = ivec_set(0);
    for (size_t step = 0; step < steps; step += VEC_LANES) {
        const ivec weights = ivec_load_weights(ones + step * GROUP);
        for (size_t segment = 0; segment < segments; segment++)
            sums =
                ivec_add_products(sums, ivec_load(row + offsets[segment * steps + step]), weights);
    }
    int32_t lanes[VEC_LANES], sum = 0;
    ivec_store(lanes, sums);
    for (int i = 0; i < VEC_LANES; i++)
        sum += lanes[i];
    return sum;
}

const simd_byte_routines TABLE = {.lanes = VEC_LANES,
                                  .panel_width = PANEL_WIDTH,
                                  .group = GROUP,
                                  .row_offset = ROW_OFFSET,
                                  .saturates = SATURATES,
                                  .has_dot_product = HAS_DOT_PRODUCT,
#if GROUP == 4
                                  .round_row = round_row,
                                  .multiply_rounded = multiply_rounded,
#endif
                                  .multiply = multiply_bytes,
                                  .copy_values = copy_values,
                                  .sum_row = sum_row};

#endif
