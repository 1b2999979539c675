/* The tables through which the runtime learns of ops, their ONNX forms and their rewrites. */
#ifndef TENON_RUNTIME_OP_CATALOG_H
#define TENON_RUNTIME_OP_CATALOG_H

#include "runtime/op/op.h"

typedef struct tn_family {
    const tn_op *const *ops;         /* ends with NULL */
    const struct tn_onnx_rule *onnx; /* ends with a zeroed row */
} tn_family;

/* Both lists end with NULL. */
typedef struct tn_catalog {
    const tn_family *const *families;
    const struct tn_rewrite *const *rewrites; /* tables, each ending with a zeroed row */
} tn_catalog;

/* NULL if there is no such op. */
const tn_op *tn_catalog_find(const tn_catalog *catalog, const char *name);

#endif
