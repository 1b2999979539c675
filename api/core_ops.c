/* The ops that have a function of their own. */
#include "api/handles.h"
#include "runtime/base/text.h"

static tenon_attribute ints(const char *name, const int64_t *values, size_t count) {
    return (tenon_attribute){.name = name, .ints = values, .count = count};
}

static tenon_attribute number(const char *name, const double *value) {
    return (tenon_attribute){.name = name, .floats = value, .count = 1};
}

tenon_status tenon_fill_constant(tenon_graph *graph, tenon_dtype dtype, int rank,
                                 const int64_t *dims, double value, tenon_value *result) {
    tn_tensor shape;
    tenon_status status = tn_tensor_init(&shape, dtype, rank, dims, false);
    if (status != TENON_OK)
        return tn_fail(status, "fill_constant: %s", tn_error_message());
    const tenon_attribute attributes[] = {ints("shape", dims, (size_t)rank),
                                          number("value", &value),
                                          {.name = "dtype", .text = tn_dtype_name(dtype)}};
    return tenon_graph_add_op(graph, "fill_constant", NULL, 0, attributes, 3, result, 1);
}

static tenon_status check_plain_activation(const char *activation) {
    static const char *const with_parameters[] = {"clip", "hard_sigmoid", "leaky_relu"};
    for (int i = 0; activation && i < TN_COUNT_OF(with_parameters); i++)
        if (tn_equal_ignoring_case(activation, with_parameters[i]))
            return tn_invalid("the activation '%s' has parameters: add the fc with "
                              "tenon_graph_add_op, and give activation_alpha and activation_beta",
                              activation);
    return TENON_OK;
}

tenon_status tenon_fc(tenon_graph *graph, tenon_value input, tenon_value weight, tenon_value bias,
                      int in_num_col_dims, const char *activation, tenon_value *result) {
    TN_TRY(check_plain_activation(activation));
    const tenon_value inputs[] = {input, weight, bias};
    const int64_t row_axes = in_num_col_dims;
    const tenon_attribute attributes[] = {
        ints("in_num_col_dims", &row_axes, 1),
        {.name = "activation", .text = activation && *activation ? activation : "none"}};
    return tenon_graph_add_op(graph, "fc", inputs, 3, attributes, 2, result, 1);
}

tenon_status tenon_matmul(tenon_graph *graph, tenon_value x, tenon_value y, int transpose_x,
                          int transpose_y, double alpha, tenon_value *result) {
    const tenon_value inputs[] = {x, y};
    const int64_t transposes[] = {transpose_x != 0, transpose_y != 0};
    const tenon_attribute attributes[] = {ints("transpose_x", &transposes[0], 1),
                                          ints("transpose_y", &transposes[1], 1),
                                          number("alpha", &alpha)};
    return tenon_graph_add_op(graph, "matmul", inputs, 2, attributes, 3, result, 1);
}

tenon_status tenon_sum(tenon_graph *graph, const tenon_value *inputs, size_t count,
                       tenon_value *result) {
    return tenon_graph_add_op(graph, "sum", inputs, count, NULL, 0, result, 1);
}

tenon_status tenon_reduce_sum(tenon_graph *graph, tenon_value input, const int64_t *axes,
                              size_t axis_count, int keep_dims, tenon_value *result) {
    const int64_t keep = keep_dims != 0;
    const tenon_attribute attributes[] = {ints("axes", axes, axis_count),
                                          ints("keep_dims", &keep, 1)};
    return tenon_graph_add_op(graph, "reduce_sum", &input, 1, attributes, 2, result, 1);
}
