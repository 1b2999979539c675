/* Do CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER and the wanted index do what their author meant? */
#include "diagnosis/probe/nvidia_api.h"
#include "diagnosis/rules/rules.h"

#include <string.h>

bool tn_cpu_was_asked_for(const tn_case *c) {
    const tn_variable *variable = &c->machine->visible_devices;
    return variable->set && c->visibility.count == 0 &&
           (!*variable->value || c->visibility.end == TN_LIST_NEGATIVE);
}

bool tn_job_has_no_gpu(const tn_case *c) {
    const tn_variable *variable = &c->machine->visible_devices;
    return c->machine->in_job && variable->set && strcmp(variable->value, "NoDevFiles") == 0;
}

static const char *setting(tn_case *c) {
    const char *value = c->machine->visible_devices.value;
    return *value ? tn_say(c, "CUDA_VISIBLE_DEVICES=%s", value) : "an empty CUDA_VISIBLE_DEVICES";
}

static const char *valid_numbers(tn_case *c) {
    return c->numbered_count > 1
               ? tn_say(c, "numbers from 0 to %d, with commas between", c->numbered_count - 1)
               : "0";
}

/* A driver that has failed for another reason tells no UUIDs, and then none can be called wrong. */
static bool uuid_cannot_be_judged(const tn_case *c) {
    bool known = true;
    for (int i = 0; i < c->numbered_count; i++)
        known = known && *c->numbered[i]->uuid;
    return c->visibility.end == TN_LIST_UNKNOWN_UUID && !known && c->visible_count == 0 &&
           (c->explained || c->machine->driver_error != TN_CU_NO_DEVICE);
}

static const char *entry_fault(tn_case *c) {
    const tn_visibility *list = &c->visibility;
    switch (list->end) {
    case TN_LIST_PAST_LAST: /* as the first entry it is well-formed, and only hides */
        return list->count
                   ? tn_say(c, "there is no GPU %s, and the list ends there", list->last_entry)
                   : NULL;
    case TN_LIST_NOT_A_DEVICE:
        return tn_say(c, "'%s' is neither a number nor a UUID, and the list ends there",
                      list->last_entry);
    case TN_LIST_UNKNOWN_UUID:
        return tn_say(c, "no GPU has the UUID %s, and the list ends there", list->last_entry);
    case TN_LIST_AMBIGUOUS_UUID:
        return tn_say(c, "several GPUs' UUIDs start with %s, and the list ends there",
                      list->last_entry);
    case TN_LIST_MIXED:
        return tn_say(c, "numbers and UUIDs cannot be mixed, so the list ends at '%s'",
                      list->last_entry);
    case TN_LIST_DUPLICATE:
        return tn_say(c, "'%s' names a GPU for the second time, which voids the whole list",
                      list->last_entry);
    default:
        return *list->cut_entry ? tn_say(c, "only the first number in '%s' counts", list->cut_entry)
                                : NULL;
    }
}

/* cmd's `set` keeps the quotes around a value, and the space before an &&. */
static tn_outcome stray_characters(tn_case *c, const char *name, const char *value,
                                   const char *instead_of_empty, tn_effect effect) {
    size_t start = strspn(value, "\"' "), end = strlen(value);
    while (end > start && strchr("\"' ", value[end - 1]))
        end--;
    if (!tn_is_windows(c->machine) || (start == 0 && !value[end]))
        return TN_NO_FINDING;
    const char *meant =
        end > start ? tn_say(c, "%.*s", (int)(end - start), value + start) : instead_of_empty;
    return (tn_outcome){effect,
                        tn_say(c, "%s is [%s]: `set` has left %s in its value", name, value,
                               strpbrk(value, "\"'") ? "quotes"
                               : value[end]          ? "a trailing space"
                                                     : "a leading space"),
                        tn_say(c, "write %s", tn_windows_assignment(c, name, meant))};
}

static const char *hint_for_first_gpu(tn_case *c) {
    return tn_assignment_hint(c, "CUDA_VISIBLE_DEVICES", "0");
}

static tn_outcome malformed_list(tn_case *c, int item) {
    (void)item;
    tn_outcome stray = stray_characters(c, "CUDA_VISIBLE_DEVICES",
                                        c->machine->visible_devices.value, "-1", TN_WARNING);
    if (stray.effect && c->numbered_count > 0)
        return stray;
    const char *fault = c->numbered_count > 0 && !tn_job_has_no_gpu(c) && !uuid_cannot_be_judged(c)
                            ? entry_fault(c)
                            : NULL;
    if (!fault)
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_WARNING, tn_say(c, "in %s, %s", setting(c), fault),
        tn_say(c, "unset it for every GPU, or set it to %s%s, or to UUIDs from `tenon devices`",
               valid_numbers(c), hint_for_first_gpu(c))};
}

static tn_outcome malformed_order(tn_case *c, int item) {
    (void)item;
    if (c->numbered_count == 0 ||
        tn_read_device_order(&c->machine->device_order) != TN_INVALID_ORDER)
        return TN_NO_FINDING;
    const char *value = c->machine->device_order.value;
    tn_effect effect = c->visible_count ? TN_WARNING : TN_BLOCK;
    tn_outcome stray = stray_characters(c, "CUDA_DEVICE_ORDER", value, "FASTEST_FIRST", effect);
    if (stray.effect)
        return stray;
    return (tn_outcome){
        effect, tn_say(c, "CUDA_DEVICE_ORDER=%s is not an order that the driver knows", value),
        tn_say(c, "set it to PCI_BUS_ID%s or FASTEST_FIRST, or unset it",
               tn_assignment_hint(c, "CUDA_DEVICE_ORDER", "PCI_BUS_ID"))};
}

static tn_outcome all_hidden(tn_case *c, int item) {
    const tn_machine *machine = c->machine;
    (void)item;
    if (!machine->visible_devices.set || c->visible_count > 0 || c->visibility.count > 0 ||
        tn_job_has_no_gpu(c) || uuid_cannot_be_judged(c))
        return TN_NO_FINDING;
    if (tn_cpu_was_asked_for(c))
        return (tn_outcome){
            TN_ABSENCE, tn_say(c, "%s hides every GPU: the CPU was asked for", setting(c)),
            c->numbered_count ? "none is needed; unset the variable to make the GPUs visible"
                              : "none is needed"};
    if (c->numbered_count == 0)
        return TN_NO_FINDING;
    const char *hidden =
        c->numbered_count == 1
            ? tn_say(c, "the only CUDA GPU, %s, whose number is 0", c->numbered[0]->name)
            : tn_say(c, "all %d CUDA GPUs, whose numbers are 0 to %d", c->numbered_count,
                     c->numbered_count - 1);
    const char *uncounted =
        *machine->other_graphics && c->visibility.end == TN_LIST_PAST_LAST
            ? tn_say(c, "; the %s graphics is not a CUDA device and is not counted",
                     machine->other_graphics)
            : "";
    return (tn_outcome){TN_BLOCK, tn_say(c, "%s hides %s%s", setting(c), hidden, uncounted),
                        tn_say(c, "unset it, or set it to %s%s%s", valid_numbers(c),
                               hint_for_first_gpu(c),
                               tn_all_gpus_too_old(machine)
                                   ? "; but that alone will not help, as GPU 0 is too old as well"
                                   : "")};
}

/* The facts hold no instance's UUID, so only the driver's answer shows a wrong one. */
static tn_outcome unknown_mig_instance(tn_case *c, int item) {
    (void)item;
    if (c->explained || c->machine->driver_error != TN_CU_NO_DEVICE || c->numbered_count == 0 ||
        c->visibility.count == 0 || c->visibility.gpus[0] != TN_MIG_INSTANCE)
        return TN_NO_FINDING;
    return (tn_outcome){TN_BLOCK,
                        tn_say(c, "%s names no MIG instance that the driver knows (%s)", setting(c),
                               tn_driver_failure(c)),
                        "unset it, or set it to a UUID that `nvidia-smi -L` lists now"};
}

/* Only then do the variable's numbers certainly mean nvidia-smi's. */
static bool order_is_known(const tn_case *c) {
    bool alike = true;
    for (int i = 1; i < c->numbered_count; i++)
        alike = alike && strcmp(c->numbered[i]->name, c->numbered[0]->name) == 0;
    return alike || c->visibility.by_uuid ||
           tn_read_device_order(&c->machine->device_order) == TN_PCI_BUS_ID;
}

/* The first /gpu:N that is not the GPU that the variable names by nvidia-smi's numbers, or -1. */
static int first_surprise(const tn_case *c) {
    for (int index = 0; index < c->visibility.count && index < c->visible_count; index++) {
        int named = c->visibility.gpus[index];
        if (named != TN_MIG_INSTANCE && c->numbered[named]->smi_index >= 0 &&
            c->numbered[named]->cuda_index != index)
            return index;
    }
    return -1;
}

static bool driver_ignores_variable(const tn_case *c) {
    const tn_machine *machine = c->machine;
    for (int i = 0; i < machine->gpu_count; i++)
        if (machine->gpus[i].mig)
            return false;
    return machine->driver_preloaded && machine->nvml && c->visible_count > 0 &&
           (c->visible_count != c->visibility.count ||
            (order_is_known(c) && first_surprise(c) >= 0));
}

static tn_outcome set_late(tn_case *c, int item) {
    (void)item;
    if (!c->machine->variables_changed && !driver_ignores_variable(c))
        return TN_NO_FINDING;
    return (tn_outcome){
        TN_WARNING,
        tn_say(c,
               "CUDA_VISIBLE_DEVICES or CUDA_DEVICE_ORDER was changed after CUDA had started, and "
               "is ignored: "
               "this process keeps the %d GPU%s it had",
               c->visible_count, c->visible_count == 1 ? "" : "s"),
        "set it before the program starts, or at least before anything in it counts or uses GPUs"};
}

static tn_outcome order_differs(tn_case *c, int item) {
    (void)item;
    int index = order_is_known(c) ? -1 : first_surprise(c);
    int actual = tn_machine_find_gpu(c->machine, index);
    if (actual < 0 || driver_ignores_variable(c))
        return TN_NO_FINDING;
    const tn_gpu_facts *gpu = &c->machine->gpus[actual],
                       *expected = c->numbered[c->visibility.gpus[index]];
    return (tn_outcome){TN_WARNING,
                        tn_say(c,
                               "CUDA numbers the fastest GPU first, unlike nvidia-smi: /gpu:%d is "
                               "nvidia-smi's %d (%s), not its %d (%s)",
                               index, gpu->smi_index, gpu->name, expected->smi_index,
                               expected->name),
                        tn_say(c,
                               "set CUDA_DEVICE_ORDER=PCI_BUS_ID%s for nvidia-smi's numbers, or "
                               "name GPUs by UUID in CUDA_VISIBLE_DEVICES",
                               tn_assignment_hint(c, "CUDA_DEVICE_ORDER", "PCI_BUS_ID"))};
}

static tn_outcome split_by_mig(tn_case *c, int item) {
    const tn_gpu_facts *gpu = &c->machine->gpus[item];
    if (!gpu->mig || gpu->mig_instances < 2 || gpu->cuda_index < 0 ||
        c->machine->visible_devices.set)
        return TN_NO_FINDING;
    return (tn_outcome){TN_NOTE,
                        tn_say(c,
                               "%s is split into %d MIG instances, and /gpu:%d is only one of them",
                               gpu->name, gpu->mig_instances, gpu->cuda_index),
                        "run one process per instance, each with its MIG- UUID from `nvidia-smi "
                        "-L` in CUDA_VISIBLE_DEVICES"};
}

static tn_outcome mig_without_instances(tn_case *c, int item) {
    const tn_gpu_facts *gpu = c->numbered[0];
    (void)item;
    if (c->visible_count > 0 || c->numbered_count == 0 || !gpu->mig || gpu->mig_instances > 0)
        return TN_NO_FINDING;
    return (tn_outcome){TN_BLOCK,
                        tn_say(c, "%s is in MIG mode and has no instance to run on", gpu->name),
                        tn_say(c, "create one with %s, or leave the mode with %s",
                               tn_privileged(c, "nvidia-smi mig -cgi PROFILE -C"),
                               tn_privileged(c, "nvidia-smi -mig 0"))};
}

const char *tn_missing_device_cause(tn_case *c) {
    const char *visible =
        c->visible_count == 1
            ? "the only visible GPU is /gpu:0"
            : tn_say(c, "the visible GPUs are /gpu:0 to /gpu:%d", c->visible_count - 1);
    return tn_say(c, "there is no %s: %s%s", tn_device_name(c->wanted).text, visible,
                  c->machine->visible_devices.set
                      ? tn_say(c, ", as %s renumbers them from 0", setting(c))
                      : "");
}

static tn_outcome past_last_device(tn_case *c, int item) {
    (void)item;
    if (c->visible_count == 0 || c->wanted.index < c->visible_count)
        return TN_NO_FINDING;
    int meant = 0;
    for (int index = 0; index < c->visibility.count && index < c->visible_count; index++)
        if (c->visibility.gpus[index] == c->wanted.index)
            meant = index;
    return (tn_outcome){TN_FAULT, tn_missing_device_cause(c),
                        tn_say(c, "ask for /gpu:%d%s", meant,
                               tn_all_gpus_too_old(c->machine)
                                   ? "; but that alone will not help, as it is too old"
                                   : "")};
}

const tn_rule tn_variable_rules[] = {
    {"no_gpu_allocated", TN_ONCE, mig_without_instances},
    {"env_malformed", TN_ONCE, malformed_order},
    {"env_malformed", TN_ONCE, malformed_list},
    {"hidden_by_env", TN_ONCE, all_hidden},
    {"hidden_by_env", TN_ONCE, unknown_mig_instance},
    {"env_set_late", TN_ONCE, set_late},
    {"no_such_device", TN_ONCE, past_last_device},
    {"device_order_differs", TN_ONCE, order_differs},
    {"device_order_differs", TN_EACH_GPU, split_by_mig},
    {0},
};
