/* Which backend of a device takes a node. */
#include "runtime/place/place.h"

#include <string.h>

const tn_backend *tn_last_resort(const tn_settings *settings) {
    const tn_backends *backends = settings->backends;
    return tn_backend_slot_open(&backends->cpu[backends->cpu_count - 1]);
}

static bool may_serve(const tn_backend_slot *slot, const tn_op *op) {
    for (const char *const *name = slot->ops; name && *name; name++)
        if (strcmp(*name, op->name) == 0)
            return true;
    return !slot->ops;
}

static void ask_backend(const tn_backend *backend, tn_launch *launch, tn_choice *choice) {
    choice->kernel = tn_backend_find_kernel(backend, launch, &choice->refusal);
    choice->backend = choice->kernel ? backend : NULL;
}

tn_choice tn_choose_kernel(const tn_placer *placer, tn_device device, const tn_call *call) {
    const tn_settings *settings = placer->settings;
    const tn_backends *backends = settings->backends;
    tn_launch launch = {.call = *call,
                        .device = device,
                        .threads = settings->threads,
                        .precision = settings->precision};
    tn_choice choice = {0};
    if (device.kind == TN_GPU) {
        ask_backend(tn_placer_gpu(placer, device)->backend, &launch, &choice);
        return choice;
    }
    for (int i = 0; i < backends->cpu_count && !choice.backend; i++) {
        tn_backend_slot *slot = &backends->cpu[i];
        bool wanted =
            !settings->backend || slot == settings->backend || i == backends->cpu_count - 1;
        if (!wanted || !may_serve(slot, call->op))
            continue;
        if (tn_backend_slot_open(slot))
            ask_backend(slot->backend, &launch, &choice);
        else if (!choice.missing && (slot->ops || slot == settings->backend))
            choice.missing = slot;
    }
    return choice;
}

bool tn_is_served(void *placer, const tn_node *node, const tn_call *call) {
    const tn_backend *backend = tn_choose_kernel(placer, node->placement.device, call).backend;
    return backend && backend != tn_last_resort(((const tn_placer *)placer)->settings);
}
