/* Ops that give the same bytes another shape. */
#include "ops/gradient.h"
#include "ops/layout/layout.h"
#include "ops/lists.h"

#include <inttypes.h>

const tn_op tn_op_identity = {.name = "identity",
                              .input_names = "x",
                              .min_inputs = 1,
                              .max_inputs = 1,
                              .flags = TN_OP_VIEW,
                              .infer_shapes = tn_infer_like_input,
                              .gradient = tn_gradient_view};

static tenon_status fail_reshape(const tn_tensor *x, const tn_tensor *out) {
    return tn_invalid("%s cannot be reshaped to %s", tn_describe(x).text, tn_describe(out).text);
}

static int64_t product_without(const tn_tensor *tensor, uint32_t axes) {
    tn_tensor rest = *tensor;
    for (int axis = 0; axis < rest.rank; axis++)
        if (axes >> axis & 1)
            rest.dims[axis] = 1;
    return tn_element_count(&rest);
}

/* Axes copied from `x` are left out on both sides, so they may be dynamic or 0. */
static tenon_status balance_reshape(const tn_tensor *x, tn_tensor *out, uint32_t copied,
                                    int open_axis) {
    TN_TRY(tn_tensor_check_size(out));
    if (open_axis < 0)
        return tn_dims_agree(tn_element_count(x), tn_element_count(out)) ? TENON_OK
                                                                         : fail_reshape(x, out);
    int64_t total = product_without(x, copied);
    int64_t given = product_without(out, copied | 1U << open_axis);
    if (given == 0 || (total >= 0 && total % given != 0))
        return fail_reshape(x, out);
    if (total >= 0)
        out->dims[open_axis] = total / given;
    return TENON_OK;
}

static tenon_status infer_reshape(const tn_call *call) {
    const tn_tensor *x = &call->inputs[0];
    tn_tensor *out = &call->outputs[0];
    tn_list shape;
    TN_TRY(tn_read_list(call, 1, "shape", TN_MAX_RANK, &shape));
    tn_forget_dims(out, shape.count);
    if (!shape.known)
        return TENON_OK;
    uint32_t copied = 0;
    int open_axis = -1;
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t size = shape.items[axis];
        if (size == 0 && !call->attrs[TN_RESHAPE_ALLOWZERO].i) {
            if (axis >= x->rank)
                return tn_invalid("a 0 in shape copies axis %d, which x lacks", axis);
            out->dims[axis] = x->dims[axis];
            copied |= 1U << axis;
        } else if (size >= 0) {
            out->dims[axis] = size;
        } else if (size == -1 && open_axis < 0) {
            open_axis = axis;
        } else {
            return tn_invalid("shape has %" PRId64 " on axis %d; it may have one -1 and nothing "
                              "lower",
                              size, axis);
        }
    }
    return balance_reshape(x, out, copied, open_axis);
}

static const tn_attr_spec reshape_attrs[] = {{.name = "allowzero", .kind = TN_ATTR_INT}};

const tn_op tn_op_reshape = {.name = "reshape",
                             .input_names = "x,shape",
                             .min_inputs = 2,
                             .max_inputs = 2,
                             TN_ATTRS(reshape_attrs),
                             .flags = TN_OP_VIEW,
                             .shape_inputs = TN_INPUT(1),
                             .infer_dtypes = tn_infer_index_dtypes,
                             .infer_shapes = infer_reshape,
                             .gradient = tn_gradient_view};

static tenon_status infer_flatten(const tn_call *call) {
    const tn_tensor *x = &call->inputs[0];
    int axis = x->rank;
    if (call->attrs[TN_FLATTEN_AXIS].i != x->rank)
        TN_TRY(tn_resolve_axis(call->attrs[TN_FLATTEN_AXIS].i, x->rank, &axis));
    tn_copy_shape(&call->outputs[0],
                  &TN_SHAPE(tn_dims_product(x, 0, axis), tn_dims_product(x, axis, x->rank)));
    return TENON_OK;
}

static const tn_attr_spec flatten_attrs[] = {
    {.name = "axis", .kind = TN_ATTR_INT, .initial = {.i = 1}}};

const tn_op tn_op_flatten = {.name = "flatten",
                             .input_names = "x",
                             .min_inputs = 1,
                             .max_inputs = 1,
                             TN_ATTRS(flatten_attrs),
                             .flags = TN_OP_VIEW,
                             .infer_shapes = infer_flatten,
                             .gradient = tn_gradient_view};

static tenon_status infer_squeeze(const tn_call *call) {
    const tn_tensor *x = &call->inputs[0];
    tn_tensor *out = &call->outputs[0];
    tn_list axes;
    uint32_t listed;
    TN_TRY(tn_read_list(call, 1, "axes", x->rank, &axes));
    TN_TRY(tn_resolve_axis_list(&axes, x->rank, &listed));
    if (axes.count < 0 || (axes.count == 0 && tn_element_count(x) < 0))
        return TENON_OK;
    if (!axes.known) {
        tn_forget_dims(out, x->rank - axes.count);
        return TENON_OK;
    }
    out->rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        bool dropped = axes.count ? listed >> axis & 1 : x->dims[axis] == 1;
        if (!dropped)
            out->dims[out->rank++] = x->dims[axis];
        else if (!tn_dims_agree(x->dims[axis], 1))
            return tn_invalid("axis %d has size %" PRId64 ", so it cannot be squeezed", axis,
                              x->dims[axis]);
    }
    return TENON_OK;
}

const tn_op tn_op_squeeze = {.name = "squeeze",
                             .input_names = "x,axes",
                             .min_inputs = 1,
                             .max_inputs = 2,
                             .flags = TN_OP_VIEW,
                             .shape_inputs = TN_INPUT(1),
                             .infer_dtypes = tn_infer_index_dtypes,
                             .infer_shapes = infer_squeeze,
                             .gradient = tn_gradient_view};

static tenon_status infer_unsqueeze(const tn_call *call) {
    const tn_tensor *x = &call->inputs[0];
    tn_tensor *out = &call->outputs[0];
    tn_list axes;
    uint32_t added;
    TN_TRY(tn_read_list(call, 1, "axes", TN_MAX_RANK - x->rank, &axes));
    if (axes.count < 0)
        return TENON_OK;
    tn_forget_dims(out, x->rank + axes.count);
    TN_TRY(tn_resolve_axis_list(&axes, out->rank, &added));
    for (int axis = 0, source = 0; axes.known && axis < out->rank; axis++)
        out->dims[axis] = added >> axis & 1 ? 1 : x->dims[source++];
    return TENON_OK;
}

const tn_op tn_op_unsqueeze = {.name = "unsqueeze",
                               .input_names = "x,axes",
                               .min_inputs = 2,
                               .max_inputs = 2,
                               .flags = TN_OP_VIEW,
                               .shape_inputs = TN_INPUT(1),
                               .infer_dtypes = tn_infer_index_dtypes,
                               .infer_shapes = infer_unsqueeze,
                               .gradient = tn_gradient_view};
