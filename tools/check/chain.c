/* fill_constant -> fc -> matmul -> sum, beside a second branch that starts from uneven values. No
 * two sizes are equal, so that a swapped or transposed operand cannot pass. */
#include "tools/check/trial.h"

#include <math.h>

enum {
    BATCH = 3,
    ROWS = 23,
    HEIGHT = 5,
    WIDTH = 9,
    DEPTH = HEIGHT * WIDTH,
    HIDDEN = 83,
    COLUMNS = 37
};
#define FILLED 0.75
#define ALPHA 0.5
#define OFFSET (-2.0)

static struct {
    double x[BATCH * ROWS * DEPTH], weight[DEPTH * HIDDEN], bias[HIDDEN];
    double transposed[COLUMNS * HIDDEN], batched[BATCH * HIDDEN * COLUMNS];
    double sum[BATCH * ROWS * COLUMNS], row_totals[BATCH * ROWS];
} numbers;

static void compute_expected_row(int row) {
    double from_fill[HIDDEN], from_x[HIDDEN];
    for (int h = 0; h < HIDDEN; h++) {
        from_fill[h] = from_x[h] = numbers.bias[h];
        for (int k = 0; k < DEPTH; k++) {
            from_fill[h] += FILLED * numbers.weight[k * HIDDEN + h];
            from_x[h] += numbers.x[row * DEPTH + k] * numbers.weight[k * HIDDEN + h];
        }
    }
    const double *right = numbers.batched + row / ROWS * HIDDEN * COLUMNS;
    numbers.row_totals[row] = 0;
    for (int column = 0; column < COLUMNS; column++) {
        double total = OFFSET;
        for (int h = 0; h < HIDDEN; h++)
            total += ALPHA * from_fill[h] * numbers.transposed[column * HIDDEN + h] +
                     fmax(from_x[h], 0) * right[h * COLUMNS + column];
        numbers.sum[row * COLUMNS + column] = total;
        numbers.row_totals[row] += total;
    }
}

void try_chain(trial *t, bool constant_weights) {
    tenon_value filled = TENON_NO_VALUE, sum = filled, totals = filled;
    tenon_value hidden[] = {filled, filled}, terms[] = {filled, filled, filled};
    trial_begin(t);
    tenon_graph *graph = t->graph;
    tenon_value x = trial_random(t, numbers.x, false, SHAPE(BATCH, ROWS, HEIGHT, WIDTH));
    tenon_value weight = trial_random(t, numbers.weight, constant_weights, SHAPE(DEPTH, HIDDEN));
    tenon_value bias = trial_random(t, numbers.bias, constant_weights, SHAPE(HIDDEN));
    tenon_value transposed =
        trial_random(t, numbers.transposed, constant_weights, SHAPE(COLUMNS, HIDDEN));
    tenon_value batched =
        trial_random(t, numbers.batched, constant_weights, SHAPE(BATCH, HIDDEN, COLUMNS));

    trial_call(
        t, tenon_fill_constant(graph, TENON_FLOAT32, SHAPE(BATCH, ROWS, DEPTH), FILLED, &filled));
    trial_call(t, tenon_fc(graph, filled, weight, bias, 2, NULL, &hidden[0]));
    trial_call(t, tenon_fc(graph, x, weight, bias, 2, "relu", &hidden[1]));
    /* With several devices, the values cross from each to the next. */
    for (int device = 1; device < t->result->devices.count; device++) {
        trial_use_device(t, device);
        trial_call(t, tenon_sum(graph, &hidden[1], 1, &hidden[1]));
    }
    trial_call(t, tenon_matmul(graph, hidden[0], transposed, false, true, ALPHA, &terms[0]));
    trial_call(t, tenon_matmul(graph, hidden[1], batched, false, false, 1, &terms[1]));
    trial_use_device(t, 0);
    trial_call(t, tenon_fill_constant(graph, TENON_FLOAT32, SHAPE(BATCH, ROWS, COLUMNS), OFFSET,
                                      &terms[2]));
    trial_call(t, tenon_sum(graph, terms, 3, &sum));
    trial_call(t, tenon_reduce_sum(graph, sum, (int64_t[]){-1}, 1, false, &totals));

    for (int row = 0; row < BATCH * ROWS; row++)
        compute_expected_row(row);
    trial_expect(t, "sum", sum, numbers.sum, BATCH * ROWS * COLUMNS);
    trial_expect(t, "reduce_sum", totals, numbers.row_totals, BATCH * ROWS);
    trial_run(t);
}
