/* What holds for the driver on any system, and its failures that no other rule explains. */
#include "diagnosis/probe/nvidia_api.h"
#include "diagnosis/rules/rules.h"

#include <string.h>

const char *tn_driver_failure(tn_case *c) {
    const tn_machine *machine = c->machine;
    if (!machine->driver_error)
        return tn_say(c, "NVML error %d", machine->nvml_error);
    return tn_say(c, "%s returned error %d",
                  *machine->driver_failed_call ? machine->driver_failed_call : "cuInit",
                  machine->driver_error);
}

/* As opposed to in a library. */
static bool stopped_in_driver(const tn_machine *machine) {
    for (int i = 0; i < machine->library_count; i++)
        if (strcmp(machine->stopped_in, machine->libraries[i].path) == 0)
            return false;
    return *machine->stopped_in;
}

tn_outcome tn_driver_never_answered(tn_case *c, int item) {
    (void)item;
    if (!stopped_in_driver(c->machine))
        return TN_NO_FINDING;
    const char *cause =
        tn_say(c, "the NVIDIA driver crashed or hung in %s", c->machine->stopped_in);
    if (tn_is_windows(c->machine))
        return (tn_outcome){TN_BLOCK, cause,
                            tn_say(c,
                                   "restart the computer, or " TN_WINDOWS_REINSTALL
                                   "; until then keep tenon from calling it with %s",
                                   tn_windows_assignment(c, "TENON_DEVICE", "/cpu:0"))};
    return (tn_outcome){
        TN_BLOCK, cause,
        "look for Xid lines in `sudo dmesg`, then reboot or reinstall the driver; until then set "
        "TENON_DEVICE=/cpu:0, which keeps tenon from calling it"};
}

tn_outcome tn_driver_is_damaged(tn_case *c, int item) {
    (void)item;
    if (!*c->machine->driver_load_error)
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_BLOCK,
        tn_say(c, "the driver's library does not load: %s", c->machine->driver_load_error),
        tn_is_windows(c->machine)
            ? TN_WINDOWS_REINSTALL
            : "remove that file if it is a stray copy; otherwise reinstall the NVIDIA driver"};
}

static tn_outcome busy_at_start(tn_case *c, int item) {
    (void)item;
    if (c->machine->driver_error != TN_CU_DEVICE_UNAVAILABLE)
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_BLOCK, tn_say(c, "the GPUs are busy or unavailable (%s)", tn_driver_failure(c)),
        tn_say(c, "wait for the process that `nvidia-smi` shows, or allow sharing with %s",
               tn_privileged(c, "nvidia-smi -c 0"))};
}

static tn_outcome no_memory_at_start(tn_case *c, int item) {
    (void)item;
    if (c->machine->driver_error != TN_CU_OUT_OF_MEMORY)
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_BLOCK, tn_say(c, "the driver has too little memory to start (%s)", tn_driver_failure(c)),
        tn_say(c, "%s, and end what `nvidia-smi` shows filling the GPU",
               tn_is_windows(c->machine)
                   ? "enlarge the paging file, as CUDA commits much memory"
                   : "lift any `ulimit -v`, as CUDA reserves a large address range")};
}

static tn_outcome any_other_failure(tn_case *c, int item) {
    const tn_machine *machine = c->machine;
    (void)item;
    if (c->explained || (c->visible_count > 0 && !machine->driver_error))
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_BLOCK,
        tn_say(c, "the driver offers no GPU (%s)",
               machine->driver_error || machine->nvml_error ? tn_driver_failure(c) : "it counts 0"),
        tn_say(c, "see what `nvidia-smi` and %s say, and reboot if they show a fault",
               tn_is_windows(machine) || machine->wsl ? "Device Manager"
                                                      : "`sudo dmesg | grep NVRM`")};
}

const tn_rule tn_unexplained_rules[] = {
    {"gpu_busy", TN_ONCE, busy_at_start},
    {"gpu_out_of_memory", TN_ONCE, no_memory_at_start},
    {"runtime_error", TN_ONCE, any_other_failure},
    {0},
};
