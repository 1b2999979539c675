/* quantized_fc and quantized_conv, with constant weights. */
#include "backends/simd/algorithms/byte_gemm.h"
#include "backends/simd/kernels/product.h"
#include "ops/linear/linear.h"
#include "ops/quantize/quantize.h"

typedef struct quantized_plan {
    size_t scratch;
    tn_window window;
    simd_ending ending;
} quantized_plan;

static bool is_conv(const tn_launch *launch) {
    return launch->call.op == &tn_op_quantized_conv;
}

static bool is_depth_first(const tn_launch *launch) {
    return !is_conv(launch) && !launch->call.attrs[TN_FC_TRANSPOSE_WEIGHT].i;
}

static bool is_one(const tn_tensor *scale) {
    return scale->data && tn_element_count(scale) == 1 &&
           tn_load_double(scale->dtype, scale->data, 0) == 1;
}

/* Whole numbers, which a float32 would round. */
static bool gives_sums(const tn_call *call) {
    return call->outputs->dtype == TENON_FLOAT64 && is_one(&call->inputs[TN_PRODUCT_X_SCALE]) &&
           is_one(&call->inputs[TN_PRODUCT_WEIGHT_SCALE]) &&
           !tn_optional_input(call, TN_PRODUCT_BIAS) &&
           !tn_optional_input(call, TN_PRODUCT_ADDEND) &&
           tn_call_activation(call).kind == TN_ACTIVATION_NONE;
}

static const char *supports_product(const tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *weight = &call->inputs[TN_PRODUCT_WEIGHT];
    const tn_activation_kind activation = tn_call_activation(call).kind;
    if (call->inputs[TN_PRODUCT_X_SCALE].dtype != TENON_FLOAT32 && !gives_sums(call))
        return "it needs float32 scales";
    if (tn_optional_input(call, TN_PRODUCT_Y_SCALE) &&
        (tn_optional_input(call, TN_PRODUCT_ADDEND) ||
         (activation != TN_ACTIVATION_NONE && activation != TN_ACTIVATION_RELU &&
          activation != TN_ACTIVATION_CLIP)))
        return "before rounding it can only add a bias and clip";
    if (!simd_is_packable(weight) || weight->rank < 2)
        return "it needs constant weights, to pack them";
    const int column_axis = is_depth_first(launch);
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

static bool are_ones(const tn_attr *list) {
    bool ones = true;
    for (int i = 0; i < list->count; i++)
        ones = ones && list->ints[i] == 1;
    return ones;
}

/* Without a dot product, bytes multiply at most twice as fast as floats. Winograd's method saves
 * more than that on a wide 3x3 layer with enough pixels, but leaves whole numbers alone. */
static bool is_faster_in_floats(const tn_launch *launch) {
    enum { LEAST_CHANNELS = 64, LEAST_PIXELS = 150, MOST_CHANNELS_OF_LARGE_IMAGE = 256 };
    const tn_call *call = &launch->call;
    const tn_attr *window = &call->attrs[TN_CONV_WINDOW];
    const tn_tensor *weight = &call->inputs[TN_PRODUCT_WEIGHT], *out = call->outputs;
    const tn_tensor *scale = &call->inputs[TN_PRODUCT_WEIGHT_SCALE];
    if (launch->forbids_winograd || simd_byte_isa(true)->has_dot_product || weight->rank != 4 ||
        weight->dims[2] != 3 || weight->dims[3] != 3 || weight->dims[0] < LEAST_CHANNELS ||
        weight->dims[1] < LEAST_CHANNELS || call->attrs[TN_CONV_GROUP].i != 1 ||
        !are_ones(&window[TN_WINDOW_STRIDES]) || !are_ones(&window[TN_WINDOW_DILATIONS]) ||
        tn_load_double(scale->dtype, scale->data, 0) == 1)
        return false;
    return out->rank == 4 && out->dims[1] >= 0 && out->dims[2] >= 0
               ? (double)out->dims[1] * (double)out->dims[2] >= LEAST_PIXELS
               : weight->dims[1] <= MOST_CHANNELS_OF_LARGE_IMAGE;
}

static const char *supports_conv(const tn_launch *launch) {
    const tn_attr *attrs = launch->call.attrs;
    const tn_tensor *weight = &launch->call.inputs[TN_PRODUCT_WEIGHT];
    if (!attrs[TN_CONV_WINDOW + TN_WINDOW_CHANNELS_LAST].i)
        return "it needs the channels last";
    /* An input of unknown rank has kept the op from checking this. */
    if (weight->rank < 3 || attrs[TN_CONV_GROUP].i < 1 || weight->dims[0] % attrs[TN_CONV_GROUP].i)
        return "the filters do not divide into the groups";
    const char *refusal = supports_product(launch);
    return !refusal && is_faster_in_floats(launch) ? "float32 is faster on this CPU" : refusal;
}

static size_t adjacent_taps(const tn_call *call) {
    const tn_tensor *weight = &call->inputs[TN_PRODUCT_WEIGHT];
    const tn_attr *dilations = &call->attrs[TN_CONV_WINDOW + TN_WINDOW_DILATIONS];
    const bool dilated = dilations->count && dilations->ints[dilations->count - 1] != 1;
    return dilated || call->attrs[TN_CONV_GROUP].i > 1 ? 1 : (size_t)weight->dims[weight->rank - 1];
}

static tenon_status create_product(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const tn_tensor *weight = &call->inputs[TN_PRODUCT_WEIGHT];
    const bool depth_first = is_depth_first(launch);
    const simd_byte_filters filters = {
        .data = weight->data,
        .columns = (size_t)weight->dims[depth_first],
        .channels = (size_t)weight->dims[!depth_first],
        .taps = (size_t)tn_dims_product(weight, 2, weight->rank),
        .groups = is_conv(launch) ? (size_t)call->attrs[TN_CONV_GROUP].i : 1,
        .adjacent_taps = is_conv(launch) ? adjacent_taps(call) : 1,
        .depth_first = depth_first,
        .scale = call->inputs[TN_PRODUCT_WEIGHT_SCALE],
        .zero = call->inputs[TN_PRODUCT_WEIGHT_ZERO]};
    simd_byte_weights *packed = simd_pack_bytes(NULL, &filters);
    TN_TRY_ALLOC(launch->state = packed);
    launch->state_bytes = packed->bytes;
    launch->absorbed_inputs = TN_INPUT(TN_PRODUCT_WEIGHT);
    return TENON_OK;
}

static tenon_status prepare_product(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const simd_byte_weights *weights = launch->state;
    quantized_plan *plan = launch->plan;
    tn_tensor product;
    if (is_conv(launch)) {
        plan->window = tn_conv_measure(call);
        product = plan->window.result;
    } else {
        product = tn_fc_measure(call).product;
        plan->window =
            simd_matrix_window(simd_count(&product) / weights->columns, weights->segment_values);
    }
    plan->ending = simd_plan_ending(launch, &product);
    const simd_byte_gemm gemm = {.weights = weights,
                                 .window = &plan->window,
                                 .format.flip = simd_flip_to_unsigned(call->inputs->dtype)};
    plan->scratch =
        simd_reserve_scratch(launch, simd_divide_up(simd_byte_gemm_scratch(&gemm), sizeof(float)));
    return TENON_OK;
}

static tenon_status run_product(tn_launch *launch) {
    const quantized_plan *plan = launch->plan;
    const tn_tensor *inputs = launch->call.inputs;
    simd_byte_format result;
    simd_byte_gemm gemm = {.weights = launch->state,
                           .window = &plan->window,
                           .x = inputs[TN_PRODUCT_X].data,
                           .format = simd_format_of(&inputs[TN_PRODUCT_X_SCALE]),
                           .gives_sums = launch->call.outputs->dtype == TENON_FLOAT64,
                           .scratch = simd_scratch(launch, plan->scratch)};
    if (tn_optional_input(&launch->call, TN_PRODUCT_Y_SCALE)) {
        result = simd_format_of(&inputs[TN_PRODUCT_Y_SCALE]);
        gemm.result = &result;
    }
    gemm.out = simd_begin_product(launch, &plan->ending, &gemm.epilogue);
    simd_byte_gemm_run(&gemm, launch->threads);
    simd_end_product(launch, &plan->ending);
    return TENON_OK;
}

#define STAGES                                                                                     \
    .in_place_inputs = TN_INPUT(TN_PRODUCT_ADDEND), .plan_bytes = sizeof(quantized_plan),          \
    .create = create_product, .prepare = prepare_product, .run = run_product,                      \
    .destroy = simd_free_bytes

const tn_kernel simd_quantized_kernels[] = {
    {.op = "quantized_fc", .supports = supports_product, STAGES},
    {.op = "quantized_conv", .supports = supports_conv, STAGES},
    {0},
};
