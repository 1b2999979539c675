#include "api/tables.h"

#include "ops/attention/attention.h"
#include "ops/elementwise/elementwise.h"
#include "ops/generate/generate.h"
#include "ops/index/index.h"
#include "ops/layout/layout.h"
#include "ops/linear/linear.h"
#include "ops/normalize/normalize.h"
#include "ops/recurrent/recurrent.h"
#include "ops/reduce/reduce.h"
#include "ops/window/window.h"

static const tn_family *const families[] = {
    /* In alphabetical order. */
    &tn_attention_family,
    &tn_elementwise_family,
    &tn_generate_family,
    &tn_index_family,
    &tn_layout_family,
    &tn_linear_family,
    &tn_normalize_family,
    &tn_recurrent_family,
    &tn_reduce_family,
    &tn_window_family,
    NULL,
};

static const struct tn_rewrite *const rewrites[] = {
    NULL,
};

const tn_catalog tn_builtin_catalog = {families, rewrites};
