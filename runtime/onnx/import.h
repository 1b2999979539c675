/* Reads an ONNX model into a graph. */
#ifndef TENON_RUNTIME_ONNX_IMPORT_H
#define TENON_RUNTIME_ONNX_IMPORT_H

#include "runtime/graph/graph.h"
#include "runtime/op/catalog.h"

/* Large constants stay where they are in `file`. External data is sought in `directory`, and
 * refused if that is NULL. `graph` starts zeroed and needs freeing even after a failure. */
tenon_status tn_onnx_import(const tn_catalog *catalog, tn_buffer *file, const char *directory,
                            tn_graph *graph);
/* Adds a TensorProto that stands alone to `graph`, as a constant with its own copy of the data. */
tenon_status tn_onnx_import_tensor(const void *bytes, size_t size, tn_graph *graph, int *value);

#endif
