#include "runtime/plan/limits.h"

#include "runtime/place/fit.h"
#include "runtime/plan/measure.h"

/* A budget shrinks by at least this share, so that the attempts come to an end. */
enum { LEAST_SHRINK_DIVISOR = 8 };

/* The first for a GPU stands for all the names that it was asked for by. NULL for a CPU. */
static tn_resolution *resolution_of(tn_placer *placer, tn_device device) {
    for (int i = 0; device.kind == TN_GPU && i < placer->resolution_count; i++)
        if (tn_same_device(placer->resolutions[i].device, device))
            return &placer->resolutions[i];
    return NULL;
}

static tenon_status note_too_small(tn_placer *placer, tn_resolution *gpu, size_t needed,
                                   size_t allowed) {
    bool limited = allowed == tn_settings_limit(placer->settings, gpu->device);
    gpu->budget = allowed;
    TN_TRY_ALLOC(gpu->too_small = tn_pool_format(
                     placer->pool, "the model needs %zu bytes on %s, but %s %zu", needed,
                     tn_device_name(gpu->device).text,
                     limited ? "its memory limit allows" : "its free memory is", allowed));
    return TENON_OK;
}

static tenon_status check_weights(tn_placer *placer, const tn_graph *graph, const tn_tensor *inputs,
                                  tn_resolution *gpu) {
    size_t allowed = tn_settings_limit(placer->settings, gpu->device), all_weights = 0;
    if (gpu->gpu.free_bytes && gpu->gpu.free_bytes < allowed)
        allowed = gpu->gpu.free_bytes;
    for (int value = 0; value < graph->value_count; value++)
        if (tn_graph_is_constant(graph, value))
            all_weights += tn_tensor_bytes(tn_graph_tensor(graph, value));
    if (all_weights <= allowed)
        return TENON_OK;
    tn_demand demand;
    TN_TRY(tn_estimate_demand(placer, graph, inputs, gpu->device, &demand));
    if (demand.weight_bytes <= allowed)
        return TENON_OK;
    return note_too_small(placer, gpu, demand.weight_bytes + demand.activation_bytes, allowed);
}

tenon_status tn_fit_gpus(tn_placer *placer, tn_graph *graph, const tn_tensor *inputs, bool *moved) {
    *moved = false;
    for (int i = 0; i < placer->resolution_count; i++) {
        tn_resolution *gpu = &placer->resolutions[i];
        if (gpu != resolution_of(placer, gpu->device))
            continue;
        if (!gpu->too_small)
            TN_TRY(check_weights(placer, graph, inputs, gpu));
        if (gpu->too_small)
            TN_TRY(
                tn_fit_to_budget(placer, graph, inputs, gpu->device, gpu->budget, gpu->too_small));
        *moved = *moved || gpu->too_small;
    }
    return TENON_OK;
}

static tenon_status check_device(const tn_program_device *device, size_t activation_bytes,
                                 tn_placer *placer, bool *fits) {
    tenon_status status = tn_check_limit(device, activation_bytes);
    tn_resolution *gpu = resolution_of(placer, device->id);
    if (status == TENON_OK || !gpu || (gpu->too_small && gpu->budget == 0))
        return status;
    *fits = false;
    size_t needed = device->weight_bytes + activation_bytes;
    if (!gpu->too_small)
        return note_too_small(placer, gpu, needed, device->limit);
    size_t shrink = needed - device->limit + gpu->budget / LEAST_SHRINK_DIVISOR;
    gpu->budget -= shrink < gpu->budget ? shrink : gpu->budget;
    return TENON_OK;
}

tenon_status tn_check_limits(const tn_program *program, tn_placer *placer, const tn_tensor *inputs,
                             bool *fits) {
    *fits = true;
    if (placer->settings->limit_count == 0)
        return TENON_OK;
    tn_measure measure = {0};
    tenon_status status = tn_program_measure(program, inputs, &measure);
    for (int d = 0; status == TENON_OK && d < program->device_count; d++)
        status = check_device(&program->devices[d], measure.activation_bytes[d], placer, fits);
    tn_pool_free(&measure.pool);
    return status;
}
