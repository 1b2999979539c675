#include "api/gpus.h"

#include "diagnosis/probe/probe.h"
#include "diagnosis/releases.h"

static tn_machine machine;
static long probed_by; /* the process; 0 before the probe */
static const tn_probe probe = {.machine = &machine, .find_plugin = tn_plugin_find};

static char plugin_name[16];
static tn_backend_slot plugin_slot = {.name = plugin_name};

tenon_status tn_diagnose_process(tn_device wanted, tn_diagnosis *diagnosis) {
    if (!probed_by) {
        tn_probe_machine(&probe);
        probed_by = tn_process_id();
    }
    machine.forked = probed_by != tn_process_id() && tn_machine_visible_count(&machine) > 0;
    machine.variables_changed =
        machine.gpu_count > 0 && *machine.driver_path && tn_variables_changed(&machine);
    TN_TRY(tn_diagnose(&machine, wanted, diagnosis));
    if (!diagnosis->passing || machine.forked)
        return TENON_OK;
    /* A GPU that was busy or full may be free by now. */
    tn_diagnosis_free(diagnosis);
    tn_probe_nvml(&probe);
    return tn_diagnose(&machine, wanted, diagnosis);
}

/* Once these are in the process, the plugin's imports mean them and not what the loader would find.
 */
static tenon_status load_required_libraries(int cuda) {
    for (int kind = TN_CUDART; kind <= TN_CUBLAS; kind++) {
        const char *path = machine.libraries[tn_machine_find_library(&machine, kind, cuda)].path;
        void *library;
        if (tn_library_open(path, &library) != TENON_OK)
            return tn_fail(TENON_DEVICE_UNAVAILABLE, "%s does not load: %s [library_corrupt]", path,
                           tn_error_message());
    }
    return TENON_OK;
}

static tenon_status open_chosen(const tn_diagnosis *diagnosis, tn_gpu *gpu) {
    if (diagnosis->chosen < 0)
        return tn_fail(TENON_DEVICE_UNAVAILABLE, "%s", diagnosis->problem);
    const tn_gpu_facts *facts = &machine.gpus[diagnosis->chosen];
    TN_TRY(load_required_libraries(diagnosis->plugin->cuda));
    TN_SET_TEXT(plugin_name, "cuda%d", diagnosis->plugin->cuda / 1000);
    const tn_backend *backend = tn_backend_slot_open(&plugin_slot);
    if (!backend)
        return tn_fail(TENON_DEVICE_UNAVAILABLE, "the CUDA backend cannot start: %s",
                       plugin_slot.problem);
    *gpu =
        (tn_gpu){facts->cuda_index, backend, facts->free_bytes > 0 ? (size_t)facts->free_bytes : 0};
    return TENON_OK;
}

tenon_status tn_open_gpu(int index, tn_gpu *gpu) {
    tn_diagnosis diagnosis;
    tn_global_lock();
    tenon_status status = tn_diagnose_process((tn_device){TN_GPU, index}, &diagnosis);
    if (status == TENON_OK)
        status = open_chosen(&diagnosis, gpu);
    tn_diagnosis_free(&diagnosis);
    tn_global_unlock();
    return status;
}

void tn_list_gpus(tn_text *text) {
    tn_diagnosis diagnosis;
    tn_global_lock();
    text->failed |= tn_diagnose_process(TN_HOST, &diagnosis) != TENON_OK;
    for (int index = 0; index < machine.gpu_count; index++) {
        int gpu = tn_machine_find_gpu(&machine, index);
        if (gpu >= 0 && !diagnosis.problems[gpu])
            tn_text_format(text, ", %s", tn_device_name((tn_device){TN_GPU, index}).text);
    }
    tn_diagnosis_free(&diagnosis);
    tn_global_unlock();
}
