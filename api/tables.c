#include "api/tables.h"

#include "api/gpus.h"
#include "backends/reference/reference.h"
#include "backends/simd/simd.h"
#include "ops/attention/attention.h"
#include "ops/control/control.h"
#include "ops/elementwise/elementwise.h"
#include "ops/fusions/fusions.h"
#include "ops/generate/generate.h"
#include "ops/image/image.h"
#include "ops/index/index.h"
#include "ops/layout/layout.h"
#include "ops/linear/linear.h"
#include "ops/normalize/normalize.h"
#include "ops/quantize/quantize.h"
#include "ops/random/random.h"
#include "ops/recurrent/recurrent.h"
#include "ops/reduce/reduce.h"
#include "ops/select/select.h"
#include "ops/sequence/sequence.h"
#include "ops/signal/signal.h"
#include "ops/train/train.h"
#include "ops/window/window.h"

// clang-format off
static const tn_family *const families[] = {
    &tn_attention_family,
    &tn_control_family,
    &tn_elementwise_family,
    &tn_generate_family,
    &tn_image_family,
    &tn_index_family,
    &tn_layout_family,
    &tn_linear_family,
    &tn_normalize_family,
    &tn_quantize_family,
    &tn_random_family,
    &tn_recurrent_family,
    &tn_reduce_family,
    &tn_select_family,
    &tn_sequence_family,
    &tn_signal_family,
    &tn_train_family,
    &tn_window_family,
    NULL,
};
// clang-format on

static const struct tn_rewrite *const rewrites[] = {
    TN_FUSION_TABLES,
    NULL,
};

const tn_catalog tn_builtin_catalog = {families, rewrites, tn_lower_all_reduces};

#ifdef _WIN32 /* The plugin is not built there. With no list of ops, no node reports its absence.  \
               */
#define onednn_ops NULL
#else
static const char *const onednn_ops[] = {"matmul", "fc", "conv", "max_pool", "average_pool", NULL};
#endif
static const char *const openblas_ops[] = {"matmul", "fc", "conv", NULL};

static tn_backend_slot cpu_backends[] = {
    {.name = "simd", .built_in = &tn_simd_backend},
    {.name = "onednn", .ops = onednn_ops, .has_bf16 = true},
    {.name = "openblas", .ops = openblas_ops},
    {.name = "reference", .built_in = &tn_reference_backend},
};

static tenon_status open_gpu(const tn_backends *backends, int index, tn_gpu *gpu) {
    (void)backends;
    return tn_open_gpu(index, gpu);
}

static void list_gpus(const tn_backends *backends, tn_text *text) {
    (void)backends;
    tn_list_gpus(text);
}

const tn_backends tn_builtin_backends = {cpu_backends, TN_COUNT_OF(cpu_backends), open_gpu,
                                         list_gpus};
