/* Does the driver work, on a machine that runs Windows? Every platform compiles this, for saved
 * reports. */
#include "diagnosis/probe/nvidia_api.h"
#include "diagnosis/rules/rules.h"

/* Device Manager's codes. */
enum { NEEDS_RESTART = 14, DISABLED = 22, NO_DRIVER = 28, DISABLED_BY_FIRMWARE = 29 };

static tn_outcome stopped_device(tn_case *c, int item) {
    const tn_gpu_facts *gpu = &c->machine->gpus[item];
    int code = gpu->device_problem;
    if (!code || code == NO_DRIVER)
        return TN_NO_FINDING;
    bool disabled = code == DISABLED || code == DISABLED_BY_FIRMWARE;
    c->explained |= c->machine->gpu_count == 1;
    return (tn_outcome){
        TN_BLOCK,
        tn_say(c, "%s %s (code %d in Device Manager)", gpu->name,
               disabled ? "is disabled" : "was stopped by Windows", code),
        tn_all_gpus_too_old(c->machine) ? TN_NOTHING_HELPS
        : code == DISABLED              ? "enable it in Device Manager, under Display adapters"
        : code == DISABLED_BY_FIRMWARE  ? "enable it in the computer's firmware settings"
        : code == NEEDS_RESTART ? "restart the computer"
                                : "restart the computer; if the code stays, " TN_WINDOWS_REINSTALL};
}

/* A driver's DLLs can outlive it, so a GPU that another driver holds counts too. */
static tn_outcome no_driver(tn_case *c, int item) {
    const tn_machine *machine = c->machine;
    (void)item;
    bool driven = c->numbered_count > 0 || !machine->gpus->pci_device;
    if (c->explained || c->visible_count > 0 || machine->gpu_count == 0 ||
        (*machine->driver_path && driven))
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_BLOCK,
        tn_say(c, "there is a GPU (%s) but no NVIDIA driver%s", machine->gpus->name,
               *machine->driver_path ? " runs it" : " library: System32 has no nvcuda.dll"),
        tn_all_gpus_too_old(machine)
            ? TN_NOTHING_HELPS
            : tn_say(c,
                     "install NVIDIA's driver, %s, from NVIDIA or the computer's "
                     "maker, and restart",
                     tn_driver_to_install(c))};
}

static tn_outcome halves_differ(tn_case *c, int item) {
    const tn_machine *machine = c->machine;
    (void)item;
    if (machine->driver_error != TN_CU_SYSTEM_DRIVER_MISMATCH &&
        machine->nvml_error != TN_NVML_VERSION_MISMATCH)
        return TN_NO_FINDING;
    return (tn_outcome){
        c->visible_count ? TN_WARNING : TN_BLOCK,
        tn_say(c, "the driver's parts are of different releases (%s)", tn_driver_failure(c)),
        "restart the computer, to finish the driver's update; if that "
        "fails, " TN_WINDOWS_REINSTALL};
}

static tn_outcome broken(tn_case *c, int item) {
    const tn_machine *machine = c->machine;
    (void)item;
    if (machine->nvml_error == TN_NVML_GPU_IS_LOST)
        return (tn_outcome){
            c->visible_count ? TN_WARNING : TN_BLOCK,
            "a GPU has fallen off the bus (NVML error 15)",
            "restart the computer; if it comes back to this, check the card's power and cooling"};
    if (c->explained || machine->driver_error != TN_CU_UNKNOWN)
        return TN_NO_FINDING;
    return (tn_outcome){TN_BLOCK,
                        tn_say(c, "the driver is in a bad state, as it often is after sleep (%s)",
                               tn_driver_failure(c)),
                        "restart the computer"};
}

const tn_rule tn_windows_driver_rules[] = {
    {"driver_broken", TN_ONCE, tn_driver_never_answered},
    {"library_corrupt", TN_ONCE, tn_driver_is_damaged},
    {"driver_not_loaded", TN_EACH_GPU, stopped_device},
    {"no_driver", TN_ONCE, no_driver},
    {"driver_mismatch", TN_ONCE, halves_differ},
    {"driver_broken", TN_ONCE, broken},
    {0},
};
