#include "ops/window/window.h"
#include "ops/lists.h"

static const char *const auto_pads[] = {"notset", "same_upper", "same_lower", "valid", NULL};

// clang-format off
#define WINDOW_ATTRS                                                                               \
    {.name = "strides", .kind = TN_ATTR_INTS},                                                     \
    {.name = "pads", .kind = TN_ATTR_INTS},                                                        \
    {.name = "dilations", .kind = TN_ATTR_INTS},                                                   \
    {.name = "auto_pad", .kind = TN_ATTR_CHOICE, .choices = auto_pads},                            \
    {.name = "channels_last", .kind = TN_ATTR_INT, .internal = true}
#define POOL_ATTRS                                                                                 \
    WINDOW_ATTRS,                                                                                  \
    {.name = "kernel_shape", .kind = TN_ATTR_INTS, .required = true},                              \
    {.name = "ceil_mode", .kind = TN_ATTR_INT}
// clang-format on

static tenon_status infer_conv(const tn_call *call) {
    const tn_tensor *addend = tn_optional_input(call, TN_PRODUCT_ADDEND);
    tn_window window;
    TN_TRY(tn_conv_resolve(call, &window));
    TN_TRY(tn_check_shape(call, TN_PRODUCT_BIAS, "the bias", TN_SHAPE(window.out_channels)));
    TN_TRY(tn_tensor_check_size(&window.result));
    tn_copy_shape(&call->outputs[0], &window.result);
    return addend ? tn_broadcast_with(&call->outputs[0], addend) : TENON_OK;
}

static const tn_attr_spec conv_attrs[] = {
    TN_EPILOGUE_ATTRS,
    WINDOW_ATTRS,
    {.name = "group", .kind = TN_ATTR_INT, .initial = {.i = 1}},
};

const tn_op tn_op_conv = {.name = "conv",
                          .input_names = "x,weight,bias,addend",
                          .min_inputs = 2,
                          .max_inputs = 4,
                          TN_ATTRS(conv_attrs),
                          .dtypes = TN_FLOAT_DTYPES,
                          .same_dtype_inputs = TN_EVERY_INPUT,
                          .infer_shapes = infer_conv};

static tenon_status infer_pool(const tn_call *call) {
    tn_window window;
    TN_TRY(tn_pool_resolve(call, &window));
    for (int i = 0; i < call->output_count; i++)
        tn_copy_shape(&call->outputs[i], &window.result);
    return TENON_OK;
}

static tenon_status infer_max_pool_dtypes(const tn_call *call) {
    if (call->output_count > 1)
        call->outputs[1].dtype = TENON_INT64;
    return TENON_OK;
}

static const tn_attr_spec max_pool_attrs[] = {
    POOL_ATTRS,
    {.name = "storage_order", .kind = TN_ATTR_INT},
};

const tn_op tn_op_max_pool = {.name = "max_pool",
                              .input_names = "x",
                              .min_inputs = 1,
                              .max_inputs = 1,
                              .min_outputs = 1,
                              .max_outputs = 2,
                              TN_ATTRS(max_pool_attrs),
                              .dtypes = TN_FLOAT_DTYPES | TN_DTYPE_BIT(TENON_INT8) |
                                        TN_DTYPE_BIT(TENON_UINT8),
                              .infer_dtypes = infer_max_pool_dtypes,
                              .infer_shapes = infer_pool};

static const tn_attr_spec average_pool_attrs[] = {
    POOL_ATTRS,
    {.name = "count_include_pad", .kind = TN_ATTR_INT},
};

const tn_op tn_op_average_pool = {.name = "average_pool",
                                  .input_names = "x",
                                  .min_inputs = 1,
                                  .max_inputs = 1,
                                  TN_ATTRS(average_pool_attrs),
                                  .dtypes = TN_FLOAT_DTYPES,
                                  .infer_shapes = infer_pool};
