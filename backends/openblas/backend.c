#include "backends/openblas/blas.h"

static const tn_kernel *const families[] = {blas_linear_kernels, blas_window_kernels, NULL};
static const tn_backend backend = {.name = "openblas", .families = families, .start = blas_start};

const tn_backend *const tn_plugin_backend = &backend;
