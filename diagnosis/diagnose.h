/* From facts to findings. This reads nothing but its arguments. */
#ifndef TENON_DIAGNOSIS_DIAGNOSE_H
#define TENON_DIAGNOSIS_DIAGNOSE_H

#include "diagnosis/machine.h"
#include "runtime/base/device.h"

typedef struct tn_finding {
    tenon_finding said;
    uint64_t blocked_gpus; /* a bit for each position in the machine's `gpus` */
} tn_finding;

typedef struct tn_diagnosis {
    const tn_machine *machine;
    tn_finding *findings; /* root cause first */
    int finding_count, finding_capacity;
    /* The plugin that suits the machine best, or NULL. One serves all GPUs, so that they can
     * exchange data. */
    const tn_plugin_facts *plugin;
    /* For each GPU, why it cannot serve, or NULL. */
    const char *problems[TN_MAX_GPUS];
    /* The position of the GPU that serves the wanted device; else -1, and `problem` says why. */
    int chosen;
    const char *problem;
    /* Whether asking again later could give another answer. */
    bool passing;
    tn_pool pool;
} tn_diagnosis;

/* `machine` must outlive the result, which is to be freed even after a failure. A `wanted` that is
 * not a GPU counts as any GPU. */
tenon_status tn_diagnose(const tn_machine *machine, tn_device wanted, tn_diagnosis *diagnosis);
void tn_diagnosis_free(tn_diagnosis *diagnosis);

const tn_plugin_facts *tn_choose_plugin(const tn_machine *machine);

/* For people: lines of "topic\tfacts". */
void tn_diagnosis_write_summary(const tn_diagnosis *diagnosis, tn_text *text);
/* What tenon_devices_describe gives. */
void tn_diagnosis_write_devices(const tn_diagnosis *diagnosis, int cpu_devices, bool json,
                                tn_text *text);

#endif
