/* A convolution with an oblong filter and unequal strides, which shows a flip or a swap of axes. */
#include "tools/check/trial.h"

enum {
    IMAGES = 2,
    CHANNELS = 5,
    HEIGHT = 13,
    WIDTH = 18,
    FILTERS = 19,
    FILTER_HEIGHT = 3,
    FILTER_WIDTH = 4
};
enum { PAD = 1, STRIDE_ACROSS = 2 };
enum {
    OUT_HEIGHT = HEIGHT + 2 * PAD - FILTER_HEIGHT + 1,
    OUT_WIDTH = (WIDTH + 2 * PAD - FILTER_WIDTH) / STRIDE_ACROSS + 1,
    OUT_COUNT = IMAGES * FILTERS * OUT_HEIGHT * OUT_WIDTH
};

static struct {
    double x[IMAGES * CHANNELS * HEIGHT * WIDTH];
    double weight[FILTERS * CHANNELS * FILTER_HEIGHT * FILTER_WIDTH], bias[FILTERS], y[OUT_COUNT];
} numbers;

static double expected_value(int image, int filter, int out_row, int out_column) {
    const double *tap = numbers.weight + filter * CHANNELS * FILTER_HEIGHT * FILTER_WIDTH;
    int top = out_row - PAD, left = out_column * STRIDE_ACROSS - PAD;
    double total = numbers.bias[filter];
    for (int plane = image * CHANNELS; plane < (image + 1) * CHANNELS; plane++)
        for (int row = top; row < top + FILTER_HEIGHT; row++)
            for (int column = left; column < left + FILTER_WIDTH; column++, tap++)
                if (row >= 0 && row < HEIGHT && column >= 0 && column < WIDTH)
                    total += *tap * numbers.x[(plane * HEIGHT + row) * WIDTH + column];
    return total;
}

void try_convolution(trial *t, bool constant_weights) {
    const tenon_attribute attributes[] = {
        {.name = "strides", .ints = (int64_t[]){1, STRIDE_ACROSS}, .count = 2},
        {.name = "pads", .ints = (int64_t[]){PAD, PAD, PAD, PAD}, .count = 4},
    };
    tenon_value inputs[3], y = TENON_NO_VALUE;
    trial_begin(t);
    inputs[0] = trial_random(t, numbers.x, false, SHAPE(IMAGES, CHANNELS, HEIGHT, WIDTH));
    inputs[1] = trial_random(t, numbers.weight, constant_weights,
                             SHAPE(FILTERS, CHANNELS, FILTER_HEIGHT, FILTER_WIDTH));
    inputs[2] = trial_random(t, numbers.bias, constant_weights, SHAPE(FILTERS));
    trial_call(t, tenon_graph_add_op(t->graph, "conv", inputs, 3, attributes, 2, &y, 1));
    for (int i = 0; i < OUT_COUNT; i++) {
        int plane = i / (OUT_HEIGHT * OUT_WIDTH);
        numbers.y[i] = expected_value(plane / FILTERS, plane % FILTERS, i / OUT_WIDTH % OUT_HEIGHT,
                                      i % OUT_WIDTH);
    }
    trial_expect(t, "conv", y, numbers.y, OUT_COUNT);
    trial_run(t);
}
