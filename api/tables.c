#include "api/tables.h"

#include "ops/elementwise/elementwise.h"
#include "ops/linear/linear.h"
#include "ops/normalize/normalize.h"
#include "ops/reduce/reduce.h"

static const tn_family *const families[] = {
    &tn_elementwise_family,
    &tn_linear_family,
    &tn_normalize_family,
    &tn_reduce_family,
    NULL,
};

static const struct tn_rewrite *const rewrites[] = {
    NULL,
};

const tn_catalog tn_builtin_catalog = {families, rewrites};
