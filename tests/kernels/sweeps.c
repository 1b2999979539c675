/* Libraries and tiled kernels go wrong on combinations that nobody thinks of listing. */
#include "ops/linear/linear.h"
#include "ops/window/window.h"
#include "runtime/base/text.h"
#include "tests/kernels/sample.h"
#include "tests/kernels/suite.h"

#include <stdlib.h>

enum { DEFAULT_ROUNDS = 60 };

typedef struct sweep {
    uint64_t seed;
    tn_text inputs, attributes;
} sweep;

static int pick(sweep *s, int least, int most) {
    return least + (int)(next_random(&s->seed) * (most - least + 1));
}

/* Mostly around the widths of vectors. */
static int pick_size(sweep *s) {
    static const int sizes[] = {1, 1, 2, 3, 5, 8, 15, 16, 17, 24, 33, 49, 64, 67};
    return sizes[pick(s, 0, TN_COUNT_OF(sizes) - 1)];
}

static void write_list(tn_text *text, const char *before, const int *items, int count) {
    for (int i = 0; i < count; i++)
        tn_text_format(text, "%s%d", i ? "," : before, items[i]);
}

/* Appends an addend in the shape of the result so far. */
static void write_addend(sweep *s, const tn_op *op) {
    kernel_sample sample = {0};
    if (!sample_parse(&sample, op, TENON_FLOAT32, tn_text_view(&s->inputs),
                      tn_text_view(&s->attributes), 1)) {
        int dims[TN_MAX_RANK];
        for (int axis = 0; axis < sample.outputs->rank; axis++)
            dims[axis] = (int)sample.outputs->dims[axis];
        write_list(&s->inputs, " [", dims, sample.outputs->rank);
        tn_text_format(&s->inputs, "]");
    }
    tn_pool_free(&sample.pool);
}

static const char *draw_fc(sweep *s) {
    int m = pick_size(s), n = pick_size(s) * pick(s, 1, 3), k = pick_size(s) * pick(s, 1, 3);
    int transposed = pick(s, 0, 1);
    tn_text_format(&s->inputs, "[%d,%d] $[%d,%d] $[%d]~2:4", m, k, transposed ? n : k,
                   transposed ? k : n, n);
    tn_text_format(&s->attributes, "transpose_weight=%d", transposed);
    if (pick(s, 0, 1))
        write_addend(s, &tn_op_fc);
    return "fc";
}

static const char *draw_matmul(sweep *s) {
    const int batches[] = {pick(s, 1, 3), pick(s, 1, 3)};
    const int sizes[] = {pick_size(s), pick_size(s), pick_size(s)};
    for (int operand = 0; operand < 2; operand++) {
        int transposed = pick(s, 0, 1), rank = pick(s, 2, 4), dims[4];
        for (int axis = 0; axis < 2; axis++)
            dims[axis] = pick(s, 0, 2) ? batches[axis] : 1;
        dims[2] = sizes[operand + transposed];
        dims[3] = sizes[operand + !transposed];
        write_list(&s->inputs, operand ? "] $[" : "[", dims + 4 - rank, rank);
        tn_text_format(&s->attributes, " transpose_%c=%d", "xy"[operand], transposed);
    }
    /* Positive terms: a lone sum that cancels would have no scale to be measured against. */
    tn_text_format(&s->inputs, "]~0:1");
    return "matmul";
}

/* Writes the image and the window's attributes, and gives the kernel's sizes. */
static int draw_window(sweep *s, int channels, bool pooling, int kernel[3]) {
    static const int ranks[] = {1, 2, 2, 2, 2, 3};
    int rank = ranks[pick(s, 0, TN_COUNT_OF(ranks) - 1)], last = pick(s, 0, 2) > 0;
    int dims[5] = {pick(s, 1, 2)}, strides[3], dilations[3], pads[6];
    dims[last ? rank + 1 : 1] = channels;
    for (int axis = 0; axis < rank; axis++) {
        kernel[axis] = pick(s, 1, rank == 3 ? 2 : 4);
        strides[axis] = pick(s, 0, 1) ? 1 : pick(s, 2, 3);
        dilations[axis] = pick(s, 0, 5) ? 1 : 2;
        int span = (kernel[axis] - 1) * dilations[axis] + 1;
        int most_pad = pooling ? kernel[axis] - 1 : span - (pick(s, 0, 5) > 0);
        pads[axis] = pick(s, 0, most_pad);
        pads[rank + axis] = pick(s, 0, most_pad);
        int least = span - pads[axis] - pads[rank + axis];
        dims[axis + 2 - last] = (least > 1 ? least : 1) + pick(s, 0, rank == 3 ? 2 : 7);
    }
    write_list(&s->inputs, "[", dims, rank + 2);
    tn_text_format(&s->inputs, "]");
    write_list(&s->attributes, "strides=", strides, rank);
    write_list(&s->attributes, " dilations=", dilations, rank);
    write_list(&s->attributes, " pads=", pads, 2 * rank);
    tn_text_format(&s->attributes, " channels_last=%d", last);
    return rank;
}

static const char *draw_conv(sweep *s) {
    int kind = pick(s, 0, 3), groups = kind == 0 ? pick_size(s) : kind == 1 ? pick(s, 2, 3) : 1;
    int weights[5];
    weights[0] = groups * (kind == 0 ? pick(s, 1, 2) : (pick_size(s) + groups - 1) / groups);
    weights[1] = kind == 0 ? 1 : (pick_size(s) + 1) / 2;
    int rank = draw_window(s, weights[1] * groups, false, weights + 2);
    write_list(&s->inputs, " $[", weights, rank + 2);
    tn_text_format(&s->inputs, "] $[%d]", weights[0]);
    tn_text_format(&s->attributes, " group=%d", groups);
    if (pick(s, 0, 1))
        write_addend(s, &tn_op_conv);
    return "conv";
}

static const char *draw_pool(sweep *s) {
    int kernel[3], rank = draw_window(s, pick_size(s), true, kernel);
    write_list(&s->attributes, " kernel_shape=", kernel, rank);
    tn_text_format(&s->attributes, " ceil_mode=%d", pick(s, 0, 1));
    if (pick(s, 0, 1))
        return "max_pool average_pool";
    tn_text_format(&s->attributes, " count_include_pad=1");
    return "average_pool";
}

void suite_run_sweeps(kernel_suite *suite) {
    static const char *(*const draws[])(sweep *) = {draw_matmul, draw_fc, draw_conv, draw_pool};
    const char *wanted = getenv("KERNEL_SWEEP_ROUNDS");
    long rounds = wanted ? strtol(wanted, NULL, 10) : DEFAULT_ROUNDS;
    sweep s = {.seed = 1};
    for (long i = 0; i < rounds * TN_COUNT_OF(draws); i++) {
        s = (sweep){.seed = s.seed};
        kernel_case test = {.ops = draws[i % TN_COUNT_OF(draws)](&s)};
        test.inputs = tn_text_view(&s.inputs);
        test.attributes = tn_text_view(&s.attributes);
        suite_run_case(suite, &test);
        tn_text_free(&s.inputs);
        tn_text_free(&s.attributes);
    }
}
