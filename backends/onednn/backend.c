#include "backends/onednn/kernels.h"

static const tn_kernel *const families[] = {dnn_linear_kernels, dnn_conv_kernels, dnn_pool_kernels,
                                            NULL};
static const tn_backend backend = {
    .name = "onednn", .families = families, .start = dnn_start, .trim = dnn_trim};

const tn_backend *const tn_plugin_backend = &backend;
