#include "tools/check/report.h"

#include <string.h>

static const check_result *first_failure(const report *r) {
    for (int i = 0; i < r->result_count; i++)
        if (r->results[i].outcome != PASSED)
            return &r->results[i];
    return NULL;
}

/* The library that ran the CPU's matmul. */
static const char *cpu_library(const report *r) {
    for (const check_result *result = r->results; result < r->results + r->result_count; result++) {
        for (int i = 0; i < result->kernel_count && !is_gpu(result->devices.names[0]); i++) {
            const backend_facts *backend = find_backend(r, result->kernels[i].backend);
            if (backend && strcmp(result->kernels[i].op, "matmul") == 0)
                return strcmp(backend->library, "tenon") == 0 || !*backend->library
                           ? backend->name
                           : backend->library;
        }
    }
    return NULL;
}

static void add_where(report *r) {
    int gpus = r->working_gpus.count;
    if (gpus)
        ADD_TEXT(r->verdict, " on %d GPU%s", gpus, gpus > 1 ? "s" : "");
    else if (cpu_library(r))
        ADD_TEXT(r->verdict, " on the CPU (%s)", cpu_library(r));
    else
        ADD_TEXT(r->verdict, " on the CPU");
}

static void add_unused_gpu(report *r) {
    const tenon_diagnosis *diagnosis = r->machine.diagnosis;
    const char *verb = r->prediction ? "would not be" : "is not";
    if (!is_gpu(diagnosis->device) && !diagnosis->problem)
        return; /* the CPU was asked for */
    if (diagnosis->problem && (r->wanted || r->gpu_required || diagnosis->gpu_count > 1)) {
        ADD_TEXT(r->verdict, "; %s %s used: %s", r->wanted ? r->wanted : "a GPU", verb,
                 diagnosis->problem);
        return;
    }
    for (size_t i = 0; i < diagnosis->gpu_count; i++) {
        const char *device = diagnosis->gpus[i]->device;
        if (r->gpu_problems[i] && (device || diagnosis->problem)) {
            ADD_TEXT(r->verdict, "; GPU %s %s used: %s", device ? device + strlen("/gpu:") : "0",
                     verb, r->gpu_problems[i]);
            return;
        }
    }
    if (diagnosis->problem && *r->machine.probe_fate)
        ADD_TEXT(r->verdict, "; a GPU %s used: %s", verb, diagnosis->problem);
}

void conclude(report *r) {
    const check_result *failure = first_failure(r);
    if (failure) {
        r->status = STATUS_FAILURE;
        SET_TEXT(r->verdict, "tenon does NOT work properly: the %s check failed on %s.",
                 failure->name, *failure->backend ? failure->backend : failure->devices.names[0]);
        return;
    }
    r->status = r->gpu_required && !r->working_gpus.count ? STATUS_NO_DEVICE : STATUS_SUCCESS;
    SET_TEXT(r->verdict, "%s", r->status ? "A GPU was required, but " : "");
    if (r->prediction)
        ADD_TEXT(r->verdict, "%sn that machine tenon would run", r->status ? "o" : "Prediction: o");
    else
        ADD_TEXT(r->verdict, "tenon works %s", r->status ? "only" : "well");
    add_where(r);
    add_unused_gpu(r);
    ADD_TEXT(r->verdict, ".");
}
