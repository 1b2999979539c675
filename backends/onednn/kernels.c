#include "backends/onednn/kernels.h"

#include "backends/common/finish.h"

/* Most of oneDNN's activations, relu among them, turn NaN into a number. */
static dnn_post_op exact_post_op(tn_activation activation) {
    switch (activation.kind) {
#if DNNL_VERSION_MAJOR == 2 && DNNL_VERSION_MINOR <= 6 /* Later ones turn infinity into NaN. */
    case TN_ACTIVATION_GELU:
        return (dnn_post_op){.algorithm = dnnl_eltwise_gelu_erf};
#endif
    case TN_ACTIVATION_SILU:
        return (dnn_post_op){.algorithm = dnnl_eltwise_swish, .alpha = 1};
    case TN_ACTIVATION_LEAKY_RELU:
        return (dnn_post_op){.algorithm = activation.alpha != 0 ? dnnl_eltwise_relu : 0,
                             .alpha = activation.alpha};
    default:
        return (dnn_post_op){0};
    }
}

unsigned dnn_fuse_epilogue(const tn_call *call, const dnn_view *bias, dnn_problem *problem) {
    if (tn_optional_input(call, TN_PRODUCT_BIAS))
        problem->bias = *bias;
    /* The addend is never a post-op: version 2.6's GEMM convolution adds the wrong elements. */
    if (!tn_optional_input(call, TN_PRODUCT_ADDEND))
        problem->post_op = exact_post_op(tn_call_activation(call));
    return TN_BIAS_DONE | (problem->post_op.algorithm ? TN_ACTIVATION_DONE : 0);
}

dnn_view dnn_image_view(const tn_window *window, bool output, bool channels_last) {
    int rank = window->spatial_rank + 2;
    int64_t dims[TN_MAX_RANK] = {window->batches,
                                 output ? window->out_channels : window->in_channels};
    for (int axis = 2; axis < rank; axis++)
        dims[axis] = (output ? window->out : window->in)[TN_WINDOW_AXES - rank + axis];
    dnn_view view = dnn_dense_view(rank, dims);
    if (channels_last) {
        view.strides[1] = 1;
        for (int axis = 2; axis < rank; axis++)
            view.strides[axis] *= dims[1];
    }
    return view;
}

void dnn_set_window(dnn_problem *problem, const tn_window *window) {
    for (int i = 0; i < window->spatial_rank; i++) {
        int axis = TN_WINDOW_AXES - window->spatial_rank + i;
        int64_t dilation = window->kernel[axis] > 1 ? window->dilation[axis] : 1;
        int64_t reach = (window->out[axis] - 1) * window->stride[axis] +
                        (window->kernel[axis] - 1) * dilation + 1;
        int64_t overhang = reach - window->in[axis] - window->pad_begin[axis];
        problem->kernel[i] = window->kernel[axis];
        problem->strides[i] = window->stride[axis];
        problem->gaps[i] = dilation - 1;
        problem->pad_begin[i] = window->pad_begin[axis];
        /* Just what the last window covers, which also expresses ceil_mode. */
        problem->pad_end[i] = overhang > 0 ? overhang : 0;
    }
}
