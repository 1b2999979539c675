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

/* Empty unless a row would multiply in bfloat16, so that all else is placed as for float32. */
static tn_choice choose_bf16(const tn_settings *settings, tn_launch *launch) {
    for (int i = 0; i < settings->backends->cpu_count; i++) {
        tn_backend_slot *slot = &settings->backends->cpu[i];
        tn_choice choice = {0};
        if (slot->has_bf16 && (!settings->backend || slot == settings->backend) &&
            may_serve(slot, launch->call.op) && tn_backend_slot_open(slot))
            ask_backend(slot->backend, launch, &choice);
        if (choice.kernel && choice.kernel->uses_bf16 && choice.kernel->uses_bf16(launch))
            return choice;
    }
    return (tn_choice){0};
}

tn_choice tn_choose_kernel(const tn_placer *placer, tn_device device, const tn_call *call) {
    const tn_settings *settings = placer->settings;
    const tn_backends *backends = settings->backends;
    tn_launch launch = {.call = *call,
                        .device = device,
                        .threads = settings->threads,
                        .precision = tn_device_precision(device, settings->precision)};
    tn_choice choice = {0};
    if (device.kind == TN_GPU) {
        ask_backend(tn_placer_gpu(placer, device)->backend, &launch, &choice);
        return choice;
    }
    if (launch.precision == TN_BF16)
        choice = choose_bf16(settings, &launch);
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
