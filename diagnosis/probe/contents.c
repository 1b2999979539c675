/* Looks inside the CUDA plugins and NVIDIA's libraries. */
#include "diagnosis/fatbin.h"
#include "diagnosis/probe/nvidia_api.h"
#include "diagnosis/probe/probe.h"
#include "diagnosis/releases.h"

#include <string.h>

static tenon_status read_plugin(const char *path, tn_plugin_facts *plugin) {
    tenon_gpu_code code[TN_MAX_GPU_CODE];
    size_t count = 0, size;
    void *data;
    TN_TRY(tn_file_map(path, &data, &size));
    tenon_status status = tn_gpu_code_scan((tn_bytes){data, size}, code, TN_MAX_GPU_CODE, &count);
    tn_file_unmap(data, size);
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(plugin->code);
        tn_set_text(plugin->code + length, sizeof plugin->code - length, "%s%s", i ? " " : "",
                    code[i].target);
        if (tn_target_is_ptx(code[i].target) && code[i].driver_cuda > plugin->ptx_cuda)
            plugin->ptx_cuda = code[i].driver_cuda;
    }
    return status || count ? status : tn_fail(TENON_IO_ERROR, "it holds no GPU code");
}

void tn_probe_plugins(const tn_probe *probe) {
    tn_machine *machine = probe->machine;
    /* One ahead, for a plugin built with a toolkit newer than these sources. */
    for (int cuda = TN_NEWEST_CUDA + 1000; cuda >= TN_OLDEST_CUDA; cuda -= 1000) {
        char name[16], path[TN_PATH_BYTES];
        TN_SET_TEXT(name, "cuda%d", cuda / 1000);
        if (machine->plugin_count == TN_MAX_CUDA_PLUGINS || !probe->find_plugin(name, path))
            continue;
        tn_plugin_facts *plugin = &machine->plugins[machine->plugin_count++];
        plugin->cuda = cuda;
        TN_SET_TEXT(plugin->path, "%s", path);
        if (read_plugin(path, plugin) != TENON_OK)
            TN_SET_TEXT(plugin->damage, "%s", tn_error_message());
    }
}

static int returned_number(void *library, const char *name) {
    size_t (*function)(void) = (size_t (*)(void))tn_library_function(library, name);
    return function ? (int)function() : 0;
}

/* As 10000 * major + 100 * minor + patch; 0 if it does not say. */
static int ask_version(tn_library kind, void *library) {
    int number = 0, parts[3] = {0};
    switch (kind) {
    case TN_CUDART:
        (void)TN_CALL(library, "cudaRuntimeGetVersion", (int *), &number);
        return number * 10;
    case TN_CUBLAS:
        for (int part = 0; part < 3; part++)
            (void)TN_CALL(library, "cublasGetProperty", (int, int *), part, &parts[part]);
        return parts[0] * 10000 + parts[1] * 100 + parts[2];
    case TN_CUDNN:
        return returned_number(library, "cudnnGetVersion");
    default:
        (void)TN_CALL(library, "ncclGetVersion", (int *), &number);
        return number < 10000 ? number / 1000 * 10000 + number % 1000 : number;
    }
}

/* cuDNN's main file only passes calls on to this one, and aborts the process if it does not load.
 * It looks beside itself, and then wherever the loader does. */
static tenon_status load_cudnn_graph(const tn_library_facts *file) {
    char name[TN_FACT_BYTES], folder[TN_PATH_BYTES], path[TN_PATH_BYTES];
    int stem = (int)(strstr(file->soname, "cudnn") - file->soname + strlen("cudnn"));
    TN_SET_TEXT(name, "%.*s_graph%s", stem, file->soname, file->soname + stem);
    tn_path_directory(file->path, folder);
    TN_SET_TEXT(path, "%s" TN_SLASH "%s", folder, name);
    void *library;
    return tn_library_open(tn_file_exists(path) ? path : name, &library);
}

static void load_library(tn_library kind, tn_library_facts *file) {
    void *library;
    if (tn_library_open(file->path, &library) != TENON_OK ||
        (kind == TN_CUDNN && load_cudnn_graph(file) != TENON_OK)) {
        TN_SET_TEXT(file->load_error, "%s", tn_error_message());
        return;
    }
    int version = ask_version(kind, library);
    if (version && kind == TN_CUDART)
        TN_SET_TEXT(file->version, "%d.%d", version / 10000, version / 100 % 100);
    else if (version)
        TN_SET_TEXT(file->version, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    if (kind == TN_CUDNN)
        file->cuda = returned_number(library, "cudnnGetCudartVersion");
}

void tn_probe_library_version(const tn_probe *probe, tn_library kind, int cuda) {
    tn_machine *machine = probe->machine;
    int found = tn_machine_find_library(machine, kind, cuda);
    if (found < 0 || *machine->libraries[found].damage)
        return;
    tn_probe_risk(probe, machine->libraries[found].path);
    load_library(kind, &machine->libraries[found]);
    tn_probe_risk(probe, NULL);
}

void tn_probe_library_versions(const tn_probe *probe, int cuda) {
    /* tenon does not use TensorRT, and it is far too large to load for a number. */
    for (int kind = 0; kind < TN_TENSORRT; kind++)
        tn_probe_library_version(probe, kind, cuda);
}
