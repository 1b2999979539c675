#include "backends/reference/carve.h"
#include "backends/reference/move.h"
#include "ops/image/image.h"

#include <math.h>

typedef struct resizer {
    const tn_tensor *x, *out;
    tn_resize_axis axes[TN_MAX_RANK];
    double outside;
    int64_t *nearest[TN_MAX_RANK]; /* for nearest: each output index's input index */
    int64_t *sources;              /* for the other modes: the taps of one output index */
    double *weights, *current, *next;
} resizer;

static bool is_nearest(const tn_call *call) {
    return call->attrs[TN_RESIZE_MODE].i == TN_INTERPOLATE_NEAREST;
}

static tenon_status lay_out(tn_launch *launch, resizer *work) {
    const tn_call *call = &launch->call;
    tn_tensor shape;
    *work = (resizer){.x = call->inputs,
                      .out = call->outputs,
                      .outside = call->attrs[TN_RESIZE_EXTRAPOLATION_VALUE].f};
    TN_TRY(tn_resize_resolve(call, &shape, work->axes));
    tn_carver scratch = {launch->scratch, 0};
    if (is_nearest(call)) {
        for (int axis = 0; axis < shape.rank; axis++)
            work->nearest[axis] = tn_carve(&scratch, shape.dims[axis]);
    } else {
        int64_t taps = 0, in = tn_element_count(work->x), out = tn_element_count(work->out);
        for (int axis = 0; axis < shape.rank; axis++)
            taps = work->axes[axis].most_taps > taps ? work->axes[axis].most_taps : taps;
        work->sources = tn_carve(&scratch, taps);
        work->weights = tn_carve(&scratch, taps);
        work->current = tn_carve(&scratch, in > out ? in : out);
        work->next = tn_carve(&scratch, in > out ? in : out);
    }
    launch->scratch_bytes = scratch.bytes;
    return TENON_OK;
}

/* `to` and `from` number the blocks that the axes before this one pick. */
static void copy_nearest(const resizer *work, int axis, int64_t to, int64_t from) {
    const tn_tensor *x = work->x, *out = work->out;
    int64_t width = tn_dims_product(out, axis + 1, out->rank);
    const int64_t *nearest = work->nearest[axis];
    for (int64_t i = 0; i < out->dims[axis]; i++) {
        int64_t target = to * out->dims[axis] + i, source = from * x->dims[axis] + nearest[i];
        if (nearest[i] < 0)
            for (int64_t k = 0; k < width; k++)
                tn_store_double(out->dtype, out->data, target * width + k, work->outside);
        else if (axis == out->rank - 1)
            tn_move(out, target, x, source, 1);
        else if (i > 0 && nearest[i] == nearest[i - 1])
            tn_move(out, target * width, out, (target - 1) * width, width);
        else
            copy_nearest(work, axis + 1, target, source);
    }
}

static void resize_nearest(const resizer *work) {
    for (int axis = 0; axis < work->out->rank; axis++)
        for (int64_t i = 0; i < work->out->dims[axis]; i++)
            work->nearest[axis][i] = tn_resize_nearest(&work->axes[axis], i);
    copy_nearest(work, 0, 0, 0);
}

/* Resizes one axis of `work->current`, whose shape is `shape`. */
static void interpolate_axis(resizer *work, tn_tensor *shape, int index) {
    const tn_resize_axis *axis = &work->axes[index];
    int64_t rows = tn_dims_product(shape, 0, index);
    int64_t width = tn_dims_product(shape, index, shape->rank) / axis->in;
    double *from = work->current, *to = work->next;
    for (int64_t i = 0; i < axis->out; i++) {
        int64_t taps = tn_resize_taps(axis, i, work->sources, work->weights);
        for (int64_t row = 0; row < rows; row++) {
            for (int64_t k = 0; k < width; k++) {
                double sum = taps ? 0 : work->outside;
                for (int64_t tap = 0; tap < taps; tap++)
                    sum += work->weights[tap] *
                           from[(row * axis->in + work->sources[tap]) * width + k];
                to[(row * axis->out + i) * width + k] = sum;
            }
        }
    }
    shape->dims[index] = axis->out;
    work->current = to;
    work->next = from;
}

static void interpolate(resizer *work) {
    tn_tensor shape = *work->x;
    int64_t count = tn_element_count(work->out);
    tn_load_doubles(work->x, 0, 1, tn_element_count(work->x), work->current);
    /* Axes that shrink go first, so that no step is larger than both the input and the output. */
    for (int growing = 0; growing < 2; growing++)
        for (int i = 0; i < work->x->rank; i++)
            if (!work->axes[i].unchanged && (work->axes[i].out > work->axes[i].in) == growing)
                interpolate_axis(work, &shape, i);
    for (int64_t i = 0; !tn_dtype_in(shape.dtype, TN_FLOAT_DTYPES) && i < count; i++)
        work->current[i] = nearbyint(work->current[i]);
    tn_store_doubles(work->out, 0, 1, count, work->current);
}

static tenon_status prepare_resize(tn_launch *launch) {
    resizer work;
    return lay_out(launch, &work);
}

static tenon_status run_resize(tn_launch *launch) {
    resizer work;
    TN_TRY(lay_out(launch, &work));
    if (is_nearest(&launch->call))
        resize_nearest(&work);
    else
        interpolate(&work);
    return TENON_OK;
}

const tn_kernel tn_reference_resize[] = {
    {.op = "resize", .prepare = prepare_resize, .run = run_resize},
    {0},
};
