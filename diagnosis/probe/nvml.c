/* Asks the library behind nvidia-smi, which also sees the GPUs that CUDA_VISIBLE_DEVICES hides. */
#include "diagnosis/probe/nvidia_api.h"
#include "diagnosis/probe/probe.h"

static void read_mig(void *nvml, void *device, tn_gpu_facts *gpu) {
    unsigned mode = 0, pending = 0, slots = 0;
    (void)TN_CALL(nvml, "nvmlDeviceGetMigMode", (void *, unsigned *, unsigned *), device, &mode,
                  &pending);
    gpu->mig = mode == 1;
    gpu->mig_instances = 0;
    if (gpu->mig)
        (void)TN_CALL(nvml, "nvmlDeviceGetMaxMigDeviceCount", (void *, unsigned *), device, &slots);
    for (unsigned slot = 0; slot < slots; slot++) {
        void *instance;
        gpu->mig_instances += !TN_CALL(nvml, "nvmlDeviceGetMigDeviceHandleByIndex",
                                       (void *, unsigned, void **), device, slot, &instance);
    }
}

static void read_load(void *nvml, void *device, tn_gpu_facts *gpu) {
    tn_nvml_memory memory;
    unsigned processes = 0;
    /* These figures are the whole GPU's, not a MIG instance's. */
    if (!gpu->mig && !TN_CALL(nvml, "nvmlDeviceGetMemoryInfo", (void *, void *), device, &memory)) {
        gpu->memory_bytes = gpu->memory_bytes ? gpu->memory_bytes : (int64_t)memory.total;
        gpu->free_bytes = (int64_t)memory.free;
    }
    (void)TN_CALL(nvml, "nvmlDeviceGetComputeMode", (void *, int *), device, &gpu->compute_mode);
    /* Given no room, it only counts. */
    int result = TN_CALL(nvml, "nvmlDeviceGetComputeRunningProcesses", (void *, unsigned *, void *),
                         device, &processes, NULL);
    gpu->process_count = result == TN_NVML_INSUFFICIENT_SIZE ? (int)processes : 0;
}

static int read_gpu(void *nvml, unsigned index, tn_machine *machine) {
    void *device = NULL;
    tn_nvml_pci pci = {0};
    int major = 0, minor = 0;
    int result =
        TN_CALL(nvml, "nvmlDeviceGetHandleByIndex_v2", (unsigned, void **), index, &device);
    if (!result)
        result = TN_CALL(nvml, "nvmlDeviceGetPciInfo_v2", (void *, void *), device, &pci);
    if (result)
        return result;
    char bus_id[32];
    TN_SET_TEXT(bus_id, "%x:%x:%x.0", pci.domain, pci.bus, pci.device);
    tn_gpu_facts *gpu = tn_probe_gpu_at(machine, bus_id);
    if (!gpu)
        return 0;
    gpu->smi_index = (int)index;
    (void)TN_CALL(nvml, "nvmlDeviceGetName", (void *, char *, unsigned), device, gpu->name,
                  sizeof gpu->name);
    (void)TN_CALL(nvml, "nvmlDeviceGetUUID", (void *, char *, unsigned), device, gpu->uuid,
                  sizeof gpu->uuid);
    if (!TN_CALL(nvml, "nvmlDeviceGetCudaComputeCapability", (void *, int *, int *), device, &major,
                 &minor))
        gpu->capability = major * 10 + minor;
    read_mig(nvml, device, gpu);
    read_load(nvml, device, gpu);
    return 0;
}

static void read_gpus(void *nvml, tn_machine *machine) {
    unsigned count = 0;
    if (tn_is_windows(machine)) /* there no file's name tells */
        (void)TN_CALL(nvml, "nvmlSystemGetDriverVersion", (char *, unsigned),
                      machine->driver_release, sizeof machine->driver_release);
    machine->nvml_error = TN_CALL(nvml, "nvmlDeviceGetCount_v2", (unsigned *), &count);
    for (unsigned index = 0; index < count && index < TN_MAX_GPUS; index++) {
        int result = read_gpu(nvml, index, machine);
        if (result == TN_NVML_GPU_IS_LOST)
            machine->nvml_error = result;
    }
}

void tn_probe_nvml(const tn_probe *probe) {
    tn_machine *machine = probe->machine;
    void *nvml;
    tn_probe_risk(probe, "NVML");
    if (tn_probe_open_nvml(&nvml) == TENON_OK) {
        int (*start)(void) = (int (*)(void))tn_library_function(nvml, "nvmlInit_v2");
        int (*stop)(void) = (int (*)(void))tn_library_function(nvml, "nvmlShutdown");
        machine->nvml = start && stop;
        if (start && stop && (machine->nvml_error = start()) == 0) {
            read_gpus(nvml, machine);
            (void)stop();
        }
    }
    tn_probe_risk(probe, NULL);
}
