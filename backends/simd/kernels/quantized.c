/* quantized_fc and quantized_conv, with constant weights. */
#include "backends/simd/algorithms/byte_gemm.h"
#include "backends/simd/kernels/product.h"
#include "ops/linear/linear.h"
#include "ops/quantize/quantize.h"

typedef struct quantized_plan {
    size_t rows, scratch;
    tn_window window;
    simd_ending ending;
} quantized_plan;

static bool is_conv(const tn_launch *launch) {
    return launch->call.op == &tn_op_quantized_conv;
}

/* As simd_pack_bytes takes them. */
static size_t taps_of(const tn_launch *launch) {
    const tn_tensor *weight = &launch->call.inputs[TN_PRODUCT_WEIGHT];
    if (is_conv(launch))
        return (size_t)tn_dims_product(weight, 2, weight->rank);
    return launch->call.attrs[TN_FC_TRANSPOSE_WEIGHT].i != 0;
}

static const char *supports_product(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *weight = &call->inputs[TN_PRODUCT_WEIGHT];
    if (call->outputs->dtype != TENON_FLOAT32)
        return "it needs float32 scales";
    if (!simd_is_packable(weight) || weight->rank < 2)
        return "it needs constant weights, to pack them";
    const int column_axis = taps_of(launch) ? 0 : 1;
    if (tn_element_count(weight) / weight->dims[column_axis] > SIMD_MAX_BYTE_DEPTH)
        return "its sums could overflow 32 bits";
    for (int i = TN_PRODUCT_WEIGHT_SCALE; i <= TN_PRODUCT_WEIGHT_ZERO; i++) {
        const tn_tensor *parameter = &call->inputs[i];
        const int axis = column_axis - (weight->rank - parameter->rank);
        if (!parameter->data ||
            tn_element_count(parameter) != (axis < 0 ? 1 : parameter->dims[axis]))
            return "it needs a constant scale and zero for each column of the weight";
    }
    return NULL;
}

static const char *supports_conv(const tn_launch *launch) {
    const tn_attr *attrs = launch->call.attrs;
    if (!attrs[TN_CONV_WINDOW + TN_WINDOW_CHANNELS_LAST].i || attrs[TN_CONV_GROUP].i != 1)
        return "it needs one group, with the channels last";
    return supports_product(launch);
}

static tenon_status create_product(tn_launch *launch) {
    const tn_tensor *inputs = launch->call.inputs;
    simd_byte_weights *packed = simd_pack_bytes(simd_byte_routines_for(&inputs[TN_PRODUCT_WEIGHT]),
                                                &inputs[TN_PRODUCT_WEIGHT], taps_of(launch),
                                                &inputs[TN_PRODUCT_WEIGHT_SCALE]);
    TN_TRY_ALLOC(launch->state = packed);
    launch->state_bytes = packed->bytes;
    launch->absorbed_inputs = TN_INPUT(TN_PRODUCT_WEIGHT);
    return TENON_OK;
}

static tenon_status prepare_product(tn_launch *launch) {
    const simd_byte_weights *weights = launch->state;
    quantized_plan *plan = launch->plan;
    if (is_conv(launch))
        plan->window = tn_conv_measure(&launch->call);
    const tn_tensor product =
        is_conv(launch) ? plan->window.result : tn_fc_measure(&launch->call).product;
    plan->rows = simd_count(&product) / weights->columns;
    plan->ending = simd_plan_ending(launch, &product);
    plan->scratch = simd_reserve_scratch(
        launch, simd_byte_gemm_scratch(weights, plan->rows, launch->threads) / sizeof(float));
    return TENON_OK;
}

static tenon_status run_product(tn_launch *launch) {
    const quantized_plan *plan = launch->plan;
    simd_byte_gemm gemm = {.weights = launch->state,
                           .x = launch->call.inputs[TN_PRODUCT_X].data,
                           .window = is_conv(launch) ? &plan->window : NULL,
                           .rows = plan->rows,
                           .format = simd_format_of(&launch->call.inputs[TN_PRODUCT_X_SCALE]),
                           .scratch = simd_scratch(launch, plan->scratch)};
    gemm.out = simd_begin_product(launch, &plan->ending, &gemm.epilogue);
    simd_byte_gemm_run(&gemm, launch->threads);
    simd_end_product(launch, &plan->ending);
    return TENON_OK;
}

#define STAGES                                                                                     \
    .in_place_inputs = TN_INPUT(TN_PRODUCT_ADDEND), .plan_bytes = sizeof(quantized_plan),          \
    .create = create_product, .prepare = prepare_product, .run = run_product, .destroy = tn_free

const tn_kernel simd_quantized_kernels[] = {
    {.op = "quantized_fc", .supports = supports_product, STAGES},
    {.op = "quantized_conv", .supports = supports_conv, STAGES},
    {0},
};
