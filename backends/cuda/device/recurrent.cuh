/* A step of an LSTM, GRU or plain RNN in one launch. A warp takes one unit of one sequence: it
 * multiplies the state by the unit's rows of R, and its first thread then works the cell. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_RECURRENT_CUH
#define TENON_BACKENDS_CUDA_DEVICE_RECURRENT_CUH

#include "backends/cuda/device/elementwise.cuh"

enum { MOST_GATES = 4, GRU_UPDATE = 0, GRU_RESET, GRU_CANDIDATE };
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CELL };

struct cell_unit {
    int64_t index;                   /* over [directions, batch, hidden] */
    int64_t direction, sequence, at; /* the same, taken apart */
    int64_t time;
    float from_input[MOST_GATES], from_state[MOST_GATES]; /* each with its bias */
};

DEVICE float bounded(const cuda_cell &cell, float x) {
    return cell.clip > 0 ? between(x, -cell.clip, cell.clip) : x;
}

DEVICE void sum_gates(const cuda_cell &cell, cell_unit &unit) {
    int64_t n = cell.hidden, rows = cell.gates * n, state = unit.index - unit.at;
    const float *r = cell.r + (unit.direction * rows + unit.at) * n;
    float sums[MOST_GATES] = {};
    for (int64_t i = threadIdx.x % CUDA_WARP; i < n; i += CUDA_WARP) {
        float h = cell.h ? cell.h[state + i] : 0;
        float recalled = cell.reset_h && !cell.only_reset ? cell.reset_h[state + i] : h;
        for (int gate = 0; gate < MOST_GATES; gate++)
            if (gate < cell.gates)
                sums[gate] += r[gate * n * n + i] * (gate == GRU_CANDIDATE ? recalled : h);
    }
    int64_t input = ((unit.direction * cell.steps + unit.time) * cell.batch + unit.sequence) * rows;
    const float *bias = cell.bias ? cell.bias + unit.direction * 2 * rows : cell.bias;
    for (int gate = 0; gate < MOST_GATES; gate++) {
        if (gate >= cell.gates)
            continue;
        int64_t row = gate * n + unit.at;
        unit.from_input[gate] = cell.from_input[input + row] + (bias ? bias[row] : 0);
        unit.from_state[gate] =
            fold_warp(CUDA_FOLD_SUM, sums[gate]) + (bias ? bias[rows + row] : 0);
    }
}

DEVICE float gate_sum(const cell_unit &unit, int gate) {
    return unit.from_input[gate] + unit.from_state[gate];
}

DEVICE float lstm_gate(const cuda_cell &cell, const cell_unit &unit, int gate, float c) {
    int64_t peephole = (unit.direction * 3 + gate) * cell.hidden + unit.at;
    float peeped = cell.peepholes ? cell.peepholes[peephole] * c : 0;
    return sigmoid(bounded(cell, gate_sum(unit, gate) + peeped));
}

DEVICE float step_lstm(const cuda_cell &cell, const cell_unit &unit) {
    float c = cell.c ? cell.c[unit.index] : 0;
    float input = lstm_gate(cell, unit, LSTM_INPUT, c);
    float forget = cell.input_forget ? 1 - input : lstm_gate(cell, unit, LSTM_FORGET, c);
    c = forget * c + input * tanhf(bounded(cell, gate_sum(unit, LSTM_CELL)));
    cell.y_c[unit.index] = c;
    return lstm_gate(cell, unit, LSTM_OUTPUT, c) * tanhf(c);
}

DEVICE float step_gru(const cuda_cell &cell, const cell_unit &unit) {
    float h = cell.h ? cell.h[unit.index] : 0;
    float update = sigmoid(bounded(cell, gate_sum(unit, GRU_UPDATE)));
    float reset = sigmoid(bounded(cell, gate_sum(unit, GRU_RESET)));
    if (cell.only_reset)
        return reset * h;
    float recalled = (cell.reset_h ? 1 : reset) * unit.from_state[GRU_CANDIDATE];
    float candidate = tanhf(bounded(cell, unit.from_input[GRU_CANDIDATE] + recalled));
    return (1 - update) * candidate + update * h;
}

DEVICE int64_t y_index(const cuda_cell &cell, const cell_unit &unit, int64_t time) {
    return time * cell.directions * cell.batch * cell.hidden + unit.index;
}

DEVICE void advance(const cuda_cell &cell, const cell_unit &unit) {
    float h = cell.gates == 4   ? step_lstm(cell, unit)
              : cell.gates == 3 ? step_gru(cell, unit)
                                : tanhf(bounded(cell, gate_sum(unit, 0)));
    if (cell.only_reset)
        cell.reset_h[unit.index] = h;
    else
        cell.next_h[unit.index] = cell.y_h[unit.index] = cell.y[y_index(cell, unit, unit.time)] = h;
}

/* Past a sequence's end the output is zero, and so is the last state of one that never began. */
DEVICE void rest(const cuda_cell &cell, const cell_unit &unit) {
    if (cell.step < cell.steps)
        cell.y[y_index(cell, unit, cell.step)] = 0;
    if (cell.step == 0)
        cell.y_h[unit.index] = 0;
    if (cell.step == 0 && cell.gates == 4)
        cell.y_c[unit.index] = 0;
}

__global__ void tenon_cell(const cuda_cell cell) {
    FOR_EACH_ELEMENT(thread, cell.directions * cell.batch * cell.hidden * CUDA_WARP) {
        cell_unit unit = {};
        unit.index = thread / CUDA_WARP;
        unit.at = unit.index % cell.hidden;
        unit.sequence = unit.index / cell.hidden % cell.batch;
        unit.direction = unit.index / cell.hidden / cell.batch;
        bool leads = thread % CUDA_WARP == 0;
        int64_t length =
            cell.lengths.data ? load<int64_t>(cell.lengths, unit.sequence) : cell.steps;
        if (length < 0 || length > cell.steps) {
            if (leads)
                report(cell.fault, CUDA_BAD_LENGTH, length, cell.steps);
            length = 0;
        }
        if (cell.step < length) {
            unit.time = cell.reverse || unit.direction == 1 ? length - 1 - cell.step : cell.step;
            sum_gates(cell, unit);
            if (leads)
                advance(cell, unit);
        } else if (leads) {
            rest(cell, unit);
        }
    }
}

#endif
