/* Finds the shape arithmetic, which the host does while planning and which no run repeats. */
#ifndef TENON_RUNTIME_PLACE_SHAPE_WORK_H
#define TENON_RUNTIME_PLACE_SHAPE_WORK_H

#include "runtime/graph/graph.h"

/* `*planned` gets a flag for each value, to be given to tn_free. A node's outputs agree. */
tenon_status tn_find_planned_values(const tn_graph *graph, bool **planned);

#endif
