/* What the public handles hold. */
#ifndef TENON_API_HANDLES_H
#define TENON_API_HANDLES_H

#include "runtime/run/executor.h"

struct tenon_tensor {
    tn_tensor tensor; /* its own elements, if it has any, follow in the same allocation */
};

struct tenon_graph {
    tn_graph graph;
    tn_device *scopes;
    int scope_count, scope_capacity;
};

struct tenon_model {
    atomic_int references; /* the caller's, and one for each context */
    tn_pool pool;
    tn_settings settings;
    tn_program program;
    tn_port *outputs;
    tn_profile *profile; /* NULL unless one was asked for */
    int64_t reported_runs;
    tn_tensor *reckoned_inputs; /* the shapes that plans are reported for */
};

struct tenon_context {
    tenon_model *model;
    tn_executor executor;
    tenon_tensor **given_outputs; /* during a run */
    tenon_tensor **new_outputs;
    bool has_run;
    tn_device_text *device_names;
};

/* Leaves the elements uninitialised. NULL when memory runs out. */
tenon_tensor *tn_tensor_handle_create(const tn_tensor *shape);

/* tenon_model_compile with other backends than the built-in ones. */
tenon_status tn_model_compile(const tn_graph *graph, const tenon_options *options,
                              const tn_backends *backends, tenon_model **model);

/* Reports what tenon_model_profile has not, and frees the profile. */
void tn_model_finish_profile(tenon_model *model);

tenon_status tn_check_value(const tenon_graph *graph, tenon_value value);

/* Copies as much of `from` as fits the caller's struct. Both start with their size. */
tenon_status tn_give_info(void *to, const void *from, size_t size);

#define TN_REQUIRE(argument)                                                                       \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return tn_invalid("%s: %s is NULL", __func__, #argument);                              \
    } while (0)

#endif
