/* One step of training, with a shard of the batch on each device of each rank:
 * loss = sum((tanh(x * w1 + b) * w2 + offset)^2), its gradients, and the weights after SGD. */
#include "tools/check/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 13, DEPTH = 7, HIDDEN = 19, COLUMNS = 5 };
enum { W1, BIAS, W2, PARAMETERS, LARGEST = DEPTH * HIDDEN };
#define LEARNING_RATE 0.125

static const struct {
    const char *name, *gradient, *all_reduce;
    size_t count;
} parameters[PARAMETERS] = {{"w1", "w1's gradient", "all_reduce w1", (size_t)DEPTH * HIDDEN},
                            {"b", "b's gradient", "all_reduce b", HIDDEN},
                            {"w2", "w2's gradient", "all_reduce w2", (size_t)HIDDEN * COLUMNS}};

static struct {
    double x[MAX_DEVICES][ROWS][DEPTH];
    double weights[PARAMETERS][LARGEST], gradients[PARAMETERS][LARGEST];
    double updated[PARAMETERS][LARGEST];
    char names[PARAMETERS][MAX_DEVICES][2 * NAME_BYTES];
} numbers;

/* Makes each rank's shards its own. */
static double offset_of(int rank) {
    return 1.0 / (1 + rank);
}

static void add_row_to_gradients(const double *x, double offset) {
    const double *w1 = numbers.weights[W1], *w2 = numbers.weights[W2];
    double hidden[HIDDEN], by_hidden[HIDDEN] = {0};
    for (int h = 0; h < HIDDEN; h++) {
        double total = numbers.weights[BIAS][h];
        for (int k = 0; k < DEPTH; k++)
            total += x[k] * w1[k * HIDDEN + h];
        hidden[h] = tanh(total);
    }
    for (int column = 0; column < COLUMNS; column++) {
        double y = offset;
        for (int h = 0; h < HIDDEN; h++)
            y += hidden[h] * w2[h * COLUMNS + column];
        for (int h = 0; h < HIDDEN; h++) {
            numbers.gradients[W2][h * COLUMNS + column] += 2 * y * hidden[h];
            by_hidden[h] += 2 * y * w2[h * COLUMNS + column];
        }
    }
    for (int h = 0; h < HIDDEN; h++) {
        double by_total = by_hidden[h] * (1 - hidden[h] * hidden[h]);
        numbers.gradients[BIAS][h] += by_total;
        for (int k = 0; k < DEPTH; k++)
            numbers.gradients[W1][k * HIDDEN + h] += by_total * x[k];
    }
}

/* The step that one device would take on the whole batch. */
static void compute_expected_step(int devices, int ranks) {
    memset(numbers.gradients, 0, sizeof numbers.gradients);
    for (int rank = 0; rank < ranks; rank++)
        for (int row = 0; row < devices * ROWS; row++)
            add_row_to_gradients(numbers.x[row / ROWS][row % ROWS], offset_of(rank));
    for (int p = 0; p < PARAMETERS; p++)
        for (size_t i = 0; i < parameters[p].count; i++)
            numbers.updated[p][i] = numbers.weights[p][i] - LEARNING_RATE * numbers.gradients[p][i];
}

static void add_shard(trial *t, int device, double offset, const tenon_value *weights,
                      tenon_value *gradients) {
    tenon_graph *graph = t->graph;
    tenon_value hidden = TENON_NO_VALUE, y = hidden, squares = hidden, loss = hidden;
    tenon_value terms[] = {hidden, hidden};
    trial_use_device(t, device);
    tenon_value x = trial_random(t, numbers.x[device][0], false, SHAPE(ROWS, DEPTH));
    trial_call(t, tenon_fc(graph, x, weights[W1], weights[BIAS], 1, "tanh", &hidden));
    trial_call(t, tenon_matmul(graph, hidden, weights[W2], false, false, 1, &terms[0]));
    trial_call(t,
               tenon_fill_constant(graph, TENON_FLOAT32, SHAPE(ROWS, COLUMNS), offset, &terms[1]));
    trial_call(t, tenon_sum(graph, terms, 2, &y));
    trial_call(t, tenon_graph_add_op(graph, "mul", (tenon_value[]){y, y}, 2, NULL, 0, &squares, 1));
    trial_call(t, tenon_reduce_sum(graph, squares, NULL, 0, false, &loss));
    trial_call(t, tenon_gradients(graph, loss, weights, PARAMETERS, gradients));
}

static void add_update(trial *t, int p, int device, tenon_value weight, tenon_value gradient) {
    tenon_value inputs[] = {weight, gradient, TENON_NO_VALUE}, updated = TENON_NO_VALUE;
    trial_use_device(t, device);
    trial_call(t,
               tenon_fill_constant(t->graph, TENON_FLOAT32, SHAPE(1), LEARNING_RATE, &inputs[2]));
    trial_call(t, tenon_graph_add_op(t->graph, "sgd", inputs, 3, NULL, 0, &updated, 1));
    SET_TEXT(numbers.names[p][device], "%s after SGD on %s", parameters[p].name,
             t->result->devices.names[device]);
    trial_expect(t, numbers.names[p][device], updated, numbers.updated[p], parameters[p].count);
}

/* The sum of the numbers that follow `key`. */
static double total_of(const char *plan, const char *key) {
    double total = 0;
    for (const char *found = strstr(plan, key); found; found = strstr(found + 1, key))
        total += strtod(found + strlen(key), NULL);
    return total;
}

static void note_fusion_and_reuse(trial *t, const char *plan) {
    bool by_nccl = strstr(plan, "\"op\": \"all_reduce\"");
    bool by_mpi = strstr(plan, "\"op\": \"sum_over_ranks\"");
    double used = total_of(plan, "\"activations\": ");
    double unshared = total_of(plan, "\"activations_without_reuse\": ");
    if (!strstr(plan, "\"fused\": [\"all_reduce b\", \"all_reduce w2\"]"))
        trial_fail(t, FAILED, "the gradients' all-reduces were not fused");
    SET_TEXT(t->result->note, "%d all-reduces fused into 1, by %s", PARAMETERS,
             by_mpi    ? "MPI"
             : by_nccl ? "NCCL"
                       : "copies");
    if (!by_mpi)
        ADD_TEXT(t->result->note, "; reuse saves %.1f of %.1f KiB", (unshared - used) / 1024,
                 unshared / 1024);
}

void try_training(trial *t, int rank, int ranks) {
    int devices = t->result->devices.count;
    tenon_value weights[PARAMETERS], gradients[MAX_DEVICES][PARAMETERS] = {{0}};
    trial_begin(t);
    weights[W1] = trial_random(t, numbers.weights[W1], false, SHAPE(DEPTH, HIDDEN));
    weights[BIAS] = trial_random(t, numbers.weights[BIAS], false, SHAPE(HIDDEN));
    weights[W2] = trial_random(t, numbers.weights[W2], false, SHAPE(HIDDEN, COLUMNS));
    for (int device = 0; device < devices; device++)
        add_shard(t, device, offset_of(rank), weights, gradients[device]);

    const tenon_attribute across = {"across_ranks", .ints = (int64_t[]){ranks > 1}, .count = 1};
    for (int p = 0; p < PARAMETERS; p++) {
        tenon_value totals[MAX_DEVICES] = {0};
        for (int device = 0; device < devices; device++)
            totals[device] = gradients[device][p];
        if (devices > 1 || ranks > 1) {
            trial_call(t, tenon_graph_add_op(t->graph, "all_reduce", totals, devices, &across, 1,
                                             totals, devices));
            trial_call(t, tenon_graph_set_name(t->graph, totals[0], parameters[p].all_reduce));
            t->read_plan = note_fusion_and_reuse;
        }
        trial_expect(t, parameters[p].gradient, totals[0], numbers.gradients[p],
                     parameters[p].count);
        for (int device = 0; device < devices; device++)
            add_update(t, p, device, weights[p], totals[device]);
    }
    compute_expected_step(devices, ranks);
    trial_run(t);
}
