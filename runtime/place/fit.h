/* Keeps on a GPU as much of a model as its memory allows. */
#ifndef TENON_RUNTIME_PLACE_FIT_H
#define TENON_RUNTIME_PLACE_FIT_H

#include "runtime/place/place.h"

/* What a stretch of nodes asks of a device. */
typedef struct tn_demand {
    size_t weight_bytes;
    size_t activation_bytes; /* an estimate, without in-place reuse or scratch memory */
} tn_demand;

/* What the nodes on `gpu` need, for inputs of the given shapes. */
tenon_status tn_estimate_demand(const tn_placer *placer, const tn_graph *graph,
                                const tn_tensor *inputs, tn_device gpu, tn_demand *demand);

/* Leaves on `gpu` the longest stretch of its nodes whose demand is within `budget`, shortened to
 * end where little data crosses. The others fall back, for `reason`. */
tenon_status tn_fit_to_budget(const tn_placer *placer, tn_graph *graph, const tn_tensor *inputs,
                              tn_device gpu, size_t budget, const char *reason);

#endif
