#include "backends/simd/algorithms/walk.h"

#include "backends/simd/algorithms/copy.h"

/* Longer rows are cut, so that threads can share them. */
enum { PIECE = 1 << 13 };

simd_walk simd_walk_strided(const tn_tensor *out, const int64_t *const *strides, int count) {
    simd_walk walk = {.count = count, .dims = {1, 1}};
    for (int axis = out->rank - 1; axis >= 0; axis--) {
        if (out->dims[axis] == 1)
            continue;
        const int inner = walk.rank - 1;
        bool merges = inner >= 0;
        for (int i = 0; i < count && merges; i++)
            merges = strides[i][axis] == walk.strides[i][inner] * walk.dims[inner];
        if (merges) {
            walk.dims[inner] *= out->dims[axis];
            continue;
        }
        for (int i = 0; i < count; i++)
            walk.strides[i][walk.rank] = strides[i][axis];
        walk.dims[walk.rank++] = out->dims[axis];
    }
    walk.rank = walk.rank < 2 ? 2 : walk.rank;
    return walk;
}

simd_walk simd_walk_broadcast(const tn_tensor *out, const tn_tensor *inputs, int count) {
    int64_t strides[SIMD_WALK_INPUTS][TN_MAX_RANK] = {{0}};
    const int64_t *lists[SIMD_WALK_INPUTS];
    for (int i = 0; i < count; i++) {
        lists[i] = strides[i];
        int64_t stride = 1;
        for (int axis = inputs[i].rank - 1; axis >= 0; axis--) {
            if (inputs[i].dims[axis] != 1)
                strides[i][axis + out->rank - inputs[i].rank] = stride;
            stride *= inputs[i].dims[axis];
        }
    }
    return simd_walk_strided(out, lists, count);
}

typedef struct walk_job {
    const simd_walk *walk;
    int64_t pieces, piece_columns; /* of a row */
    simd_walk_visitor visit;
    const void *argument;
} walk_job;

static simd_walk_block block_at(const simd_walk *walk, int64_t row, int64_t column) {
    simd_walk_block block = {.walk = walk, .out = row * walk->dims[SIMD_WALK_COLUMN] + column};
    for (int axis = 0; axis < walk->rank; axis++) {
        const int64_t index = axis == SIMD_WALK_COLUMN ? column : row % walk->dims[axis];
        for (int i = 0; i < walk->count; i++)
            block.inputs[i] += index * walk->strides[i][axis];
        if (axis != SIMD_WALK_COLUMN)
            row /= walk->dims[axis];
    }
    return block;
}

/* An input that repeats along a long row is spread once for that row, if the row comes alone. */
static bool goes_row_by_row(const simd_walk *walk) {
    bool repeats = false;
    for (int i = 0; i < walk->count; i++)
        repeats |= !walk->strides[i][SIMD_WALK_COLUMN] && walk->strides[i][SIMD_WALK_ROW];
    return repeats && walk->dims[SIMD_WALK_COLUMN] > SIMD_PIECE;
}

static void visit_pieces(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const walk_job *job = argument;
    const int64_t *dims = job->walk->dims;
    const bool single_rows = job->pieces > 1 || goes_row_by_row(job->walk);
    for (int64_t piece = begin; piece < end;) {
        const int64_t row = piece / job->pieces;
        const int64_t column = piece % job->pieces * job->piece_columns;
        simd_walk_block block = block_at(job->walk, row, column);
        const size_t rows_left = (size_t)(dims[SIMD_WALK_ROW] - row % dims[SIMD_WALK_ROW]);
        block.rows = single_rows ? 1 : simd_min(rows_left, (size_t)(end - piece));
        block.columns =
            simd_min((size_t)job->piece_columns, (size_t)(dims[SIMD_WALK_COLUMN] - column));
        job->visit(job->argument, &block);
        piece += (int64_t)block.rows;
    }
}

void simd_walk_run(const simd_walk *walk, int threads, simd_walk_visitor visit,
                   const void *argument) {
    const size_t columns = (size_t)walk->dims[SIMD_WALK_COLUMN];
    size_t rows = 1;
    for (int axis = SIMD_WALK_ROW; axis < walk->rank; axis++)
        rows *= (size_t)walk->dims[axis];
    const size_t piece = rows < (size_t)threads * 2 ? simd_min(columns, PIECE) : columns;
    walk_job job = {walk, (int64_t)simd_divide_up(columns, piece), (int64_t)piece, visit, argument};
    simd_parallel_for(threads, rows * (size_t)job.pieces, piece, visit_pieces, &job);
}

const void *simd_read_piece(const simd_walk_block *block, const simd_piece *piece, int index,
                            const tn_tensor *input, void *buffer) {
    const int64_t *strides = block->walk->strides[index];
    const size_t size = tn_dtype_size(input->dtype), columns = block->columns;
    const int64_t step = strides[SIMD_WALK_COLUMN], row_step = strides[SIMD_WALK_ROW];
    const char *start = (const char *)input->data + (size_t)block->inputs[index] * size;
    if (block->rows == 1 || row_step == step * (int64_t)columns) {
        if (step == 0 && piece->first == 0)
            simd_fill(size, start, piece->count, buffer);
        return step ? start + piece->first * size : buffer;
    }
    /* The rest of a row, then whole rows, then the start of another. */
    for (size_t done = 0; done < piece->count;) {
        const size_t row = (piece->first + done) / columns,
                     column = (piece->first + done) % columns;
        const size_t left = piece->count - done, width = simd_min(columns - column, left);
        const size_t rows = width == columns ? left / columns : 1;
        const char *from = start + (row * (size_t)row_step + column * (size_t)step) * size;
        if (step == 1 && width == piece->count)
            return from;
        simd_copy_matrix(&(simd_copy){size, rows, width, from, row_step, step,
                                      (char *)buffer + done * size, columns});
        done += rows * width;
    }
    return buffer;
}

typedef struct combine_job {
    simd_operator op;
    const float *inputs[2];
    float *out;
} combine_job;

static void combine_block(const void *argument, const simd_walk_block *block) {
    const combine_job *job = argument;
    simd_operand operands[2];
    for (int i = 0; i < 2; i++) {
        const int64_t *strides = block->walk->strides[i];
        operands[i] = (simd_operand){job->inputs[i] + block->inputs[i],
                                     (size_t)strides[SIMD_WALK_ROW], !strides[SIMD_WALK_COLUMN]};
    }
    simd_isa()->combine(job->op, &operands[0], &operands[1], block->rows, block->columns,
                        job->out + block->out);
}

void simd_walk_combine(const simd_walk *walk, simd_operator op, const float *a, const float *b,
                       float *out, int threads) {
    const combine_job job = {op, {a, b}, out};
    simd_walk_run(walk, threads, combine_block, &job);
}

typedef struct map_job {
    simd_function function;
    const float *x;
    size_t count;
    float *out;
} map_job;

static void map_lines(void *argument, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const map_job *job = argument;
    const size_t first = (size_t)begin * SIMD_MAX_LANES;
    const size_t count = simd_min((size_t)end * SIMD_MAX_LANES, job->count) - first;
    simd_isa()->map(&job->function, (simd_matrix){job->x + first, 1, count, 0}, job->out + first);
}

void simd_map(simd_function function, const float *x, size_t count, float *out, int threads) {
    map_job job = {function, x, count, out};
    simd_parallel_for(threads, simd_divide_up(count, SIMD_MAX_LANES), SIMD_MAX_LANES, map_lines,
                      &job);
}
