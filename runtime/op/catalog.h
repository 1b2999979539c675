/* The tables through which the runtime learns of ops, their ONNX forms and their rewrites. */
#ifndef TENON_RUNTIME_OP_CATALOG_H
#define TENON_RUNTIME_OP_CATALOG_H

#include "runtime/op/op.h"

typedef struct tn_family {
    const tn_op *const *ops;         /* ends with NULL */
    const struct tn_onnx_rule *onnx; /* ends with a zeroed row */
} tn_family;

struct tn_graph;
struct tn_sweep_rules;
typedef tenon_status tn_lowering(struct tn_graph *graph, const struct tn_sweep_rules *rules,
                                 bool optimize);

/* Both lists end with NULL. */
typedef struct tn_catalog {
    const tn_family *const *families;
    const struct tn_rewrite *const *rewrites; /* tables, each ending with a zeroed row */
    /* For a placed graph that has collective nodes: spells them out, or sets their `devices`. */
    tn_lowering *lower_collectives;
} tn_catalog;

/* NULL if there is no such op. */
const tn_op *tn_catalog_find(const tn_catalog *catalog, const char *name);

#endif
