#include "ops/generate/generate.h"
#include "backends/reference/move.h"

static tenon_status run_fill_constant(tn_launch *launch) {
    const tn_tensor *out = launch->call.outputs;
    uint64_t element = 0;
    tn_store_double(out->dtype, &element, 0, launch->call.attrs[TN_FILL_VALUE].f);
    tn_fill(out, 0, tn_element_count(out), &(tn_tensor){.dtype = out->dtype, .data = &element});
    return TENON_OK;
}

static tenon_status run_shape(tn_launch *launch) {
    const tn_call *call = &launch->call;
    tn_store_ints(call->outputs, 0, 1, call->outputs->dims[0],
                  call->inputs->dims + tn_shape_bound(call, TN_SHAPE_START));
    return TENON_OK;
}

static tenon_status run_range(tn_launch *launch) {
    const tn_tensor *out = launch->call.outputs;
    const void *start = launch->call.inputs[0].data, *delta = launch->call.inputs[2].data;
    tenon_dtype dtype = out->dtype;
    if (tn_dtype_in(dtype, TN_FLOAT_DTYPES)) {
        double first = tn_load_double(dtype, start, 0), step = tn_load_double(dtype, delta, 0);
        for (int64_t i = 0; i < out->dims[0]; i++)
            tn_store_double(dtype, out->data, i, first + (double)i * step);
        return TENON_OK;
    }
    uint64_t value = (uint64_t)tn_load_int(dtype, start, 0);
    uint64_t step = (uint64_t)tn_load_int(dtype, delta, 0);
    for (int64_t i = 0; i < out->dims[0]; i++, value += step)
        tn_store_int(dtype, out->data, i, (int64_t)value);
    return TENON_OK;
}

static tenon_status run_one_hot(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *indices = &call->inputs[0], *values = &call->inputs[2], *out = call->outputs;
    tn_lines lines = tn_lines_along(out, call->attrs[TN_ONE_HOT_AXIS].i);
    tn_fill(out, 0, tn_element_count(out), values);
    for (int64_t line = 0; line < lines.count; line++) {
        int64_t index = tn_load_int(indices->dtype, indices->data, line);
        index += index < 0 && indices->dtype != TENON_UINT64 ? lines.length : 0;
        if (index >= 0 && index < lines.length)
            tn_move(out, tn_line_start(lines, line) + index * lines.step, values, 1, 1);
    }
    return TENON_OK;
}

const tn_kernel tn_reference_generate[] = {
    {.op = "fill_constant", .run = run_fill_constant},
    {.op = "shape", .unaligned_inputs = TN_EVERY_INPUT, .run = run_shape},
    {.op = "range", .unaligned_inputs = TN_EVERY_INPUT, .run = run_range},
    {.op = "one_hot", .run = run_one_hot},
    {0},
};
