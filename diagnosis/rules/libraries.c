/* Are NVIDIA's libraries there, whole, and of the right versions? */
#include "diagnosis/releases.h"
#include "diagnosis/rules/rules.h"

#include <string.h>

/* Docker's default. NCCL needs more as soon as two GPUs talk through the host. */
#define SMALL_SHARED_MEMORY ((int64_t)64 << 20)

static const tn_library_facts *file_in_use(const tn_case *c, tn_library library) {
    int found = tn_machine_find_library(c->machine, library, c->plugin->cuda);
    return found < 0 ? NULL : &c->machine->libraries[found];
}

/* The first file of the same library, but not the one in use. */
static const tn_library_facts *other_file(const tn_case *c, tn_library library) {
    const char *stem = tn_library_stem(c->machine, library);
    for (int i = 0; i < c->machine->library_count; i++) {
        const tn_library_facts *file = &c->machine->libraries[i];
        if (strncmp(file->soname, stem, strlen(stem)) == 0 && file != file_in_use(c, library))
            return file;
    }
    return NULL;
}

static bool is_needed(const tn_case *c, tn_library library) {
    /* NVIDIA makes no NCCL for Windows. */
    return library == TN_NCCL ? c->visible_count > 1 && !tn_is_windows(c->machine)
                              : library != TN_TENSORRT;
}

static const char *pip_install(tn_case *c, tn_library library, const char *options,
                               const char *version) {
    int major = c->plugin->cuda / 1000;
    const char *package = tn_library_kinds[library].package;
    const char *quote = tn_is_windows(c->machine) ? "\"" : "'"; /* cmd knows no other */
    /* From CUDA 13 on, the toolkit's own packages carry it in their version and not in their name.
     */
    const char *wanted = major >= 13 && library <= TN_CUBLAS
                             ? tn_say(c, "%s==%d.*", package, major)
                             : tn_say(c, "%s-cu%d%s", package, major, version);
    /* The search covers no other place to which pip installs. */
    return tn_say(c, "`pip install %s%s%s%s` in an active venv or conda environment", options,
                  quote, wanted, quote);
}

static const char *how_to_install(tn_case *c, tn_library library, const char *options) {
    const char *version = library == TN_CUDNN ? "==9.*" : "";
    /* An old GPU that the plugin cannot use is no reason for an old cuDNN. */
    for (int i = 0; library == TN_CUDNN && i < c->machine->gpu_count; i++) {
        int capability = c->machine->gpus[i].capability;
        if (capability < tn_cudnn_least_capability("9.11") &&
            tn_fit_plugin(c->machine, c->plugin, capability) > TN_PLUGIN_LACKS_CODE)
            version = "==9.10.*";
    }
    return pip_install(c, library, options, version);
}

static tn_outcome library_fault(tn_case *c, tn_library library, const char *cause,
                                const char *fix) {
    const char *lost_work = tn_library_kinds[library].lost_work;
    if (!lost_work)
        return (tn_outcome){TN_BLOCK, cause, fix};
    return (tn_outcome){TN_WARNING, tn_say(c, "%s; %s", cause, lost_work), fix};
}

static bool all_gpus_predate_cudnn(const tn_machine *machine) {
    for (int i = 0; i < machine->gpu_count; i++) {
        int capability = machine->gpus[i].capability;
        if (!capability || capability >= tn_cudnn_least_capability("9.0"))
            return false;
    }
    return machine->gpu_count > 0;
}

static const char *how_to_supply(tn_case *c, tn_library library) {
    if (library == TN_CUDNN && all_gpus_predate_cudnn(c->machine))
        return "there is none: no cuDNN 9 supports this GPU";
    return tn_say(c, "%s, or add the folder that holds %s to %s", how_to_install(c, library, ""),
                  tn_library_soname(c->machine, library, c->plugin->cuda).text,
                  tn_library_path_name(c));
}

static tn_outcome missing(tn_case *c, int library) {
    if (!is_needed(c, library) || file_in_use(c, library) || other_file(c, library))
        return TN_NO_FINDING;
    return library_fault(
        c, library,
        tn_say(c, "%s is missing: there is no %s in %s", tn_library_kinds[library].name,
               tn_library_soname(c->machine, library, c->plugin->cuda).text,
               *c->machine->library_folders ? c->machine->library_folders : "the usual places"),
        how_to_supply(c, library));
}

static tn_outcome other_major(tn_case *c, int library) {
    const tn_library_facts *file = file_in_use(c, library), *other = other_file(c, library);
    const char *name = tn_library_kinds[library].name;
    if (is_needed(c, library) && !file && other)
        return library_fault(
            c, library,
            tn_say(c, "%s is of another major version: this build needs %s, and there is only %s",
                   name, tn_library_soname(c->machine, library, c->plugin->cuda).text, other->path),
            how_to_supply(c, library));
    if (is_needed(c, library) && file && file->cuda && tn_cuda_major(file->cuda) != c->plugin->cuda)
        return (tn_outcome){
            TN_WARNING,
            tn_say(c, "%s (%s %s) was built for CUDA %d, and this build uses CUDA %d", file->path,
                   name, file->version, file->cuda / 1000, c->plugin->cuda / 1000),
            tn_say(c, "%s, and keep the other off %s", how_to_install(c, library, ""),
                   tn_library_path_name(c))};
    return TN_NO_FINDING;
}

static bool lacks_dependency(const tn_library_facts *file) {
    return strstr(file->load_error, "cannot open shared object file") ||
           strstr(file->load_error, TN_LIBRARY_ABSENT);
}

static tn_outcome missing_dependency(tn_case *c, int library) {
    const tn_library_facts *file = file_in_use(c, library);
    if (!is_needed(c, library) || !file || !lacks_dependency(file))
        return TN_NO_FINDING;
    return library_fault(
        c, library,
        tn_say(c, "%s needs a library that is missing: %s", file->path, file->load_error),
        tn_say(c, "%s, or get a whole set with %s",
               tn_is_windows(c->machine) ? "put that DLL in the same folder"
                                         : "add that library's folder to LD_LIBRARY_PATH",
               how_to_install(c, library, "")));
}

static tn_outcome damaged(tn_case *c, int library) {
    const tn_library_facts *file = file_in_use(c, library);
    if (!file || library == TN_TENSORRT)
        return TN_NO_FINDING;
    const char *fix = tn_say(c, "delete that file and install it again, as with %s",
                             how_to_install(c, library, "--force-reinstall "));
    if (strcmp(c->machine->stopped_in, file->path) == 0)
        return (tn_outcome){TN_BLOCK, tn_say(c, "loading %s crashed or hung", file->path), fix};
    if (!*file->damage && (!*file->load_error || lacks_dependency(file)))
        return TN_NO_FINDING;
    return library_fault(
        c, library,
        tn_say(c, "%s is damaged: %s", file->path, *file->damage ? file->damage : file->load_error),
        fix);
}

static tn_outcome several_toolkits(tn_case *c, int library) {
    const tn_library_facts *file = file_in_use(c, library), *other = other_file(c, library);
    if (library != TN_CUDART || !file || !other)
        return TN_NO_FINDING;
    return (tn_outcome){TN_NOTE,
                        tn_say(c, "there are several CUDA toolkits: tenon loads %s, and not %s",
                               file->path, other->path),
                        tn_say(c,
                               "none is needed if that is the one you meant; otherwise put the "
                               "other's folder first in %s",
                               tn_library_path_name(c))};
}

static tn_outcome cudnn_dropped_gpu(tn_case *c, int item) {
    const tn_gpu_facts *gpu = &c->machine->gpus[item];
    if (!c->plugin || tn_fit_plugin(c->machine, c->plugin, gpu->capability) <= TN_PLUGIN_LACKS_CODE)
        return TN_NO_FINDING;
    const tn_library_facts *cudnn = file_in_use(c, TN_CUDNN);
    int least = cudnn ? tn_cudnn_least_capability(cudnn->version) : 0;
    if (!cudnn || gpu->capability >= least)
        return TN_NO_FINDING;
    return library_fault(c, TN_CUDNN,
                         tn_say(c, "cuDNN %s needs compute capability %s, and %s has %s",
                                cudnn->version, tn_capability_name(least).text, gpu->name,
                                tn_capability_name(gpu->capability).text),
                         gpu->capability < tn_cudnn_least_capability("9.0")
                             ? "there is none: no cuDNN 9 supports this GPU"
                             : tn_say(c, "go back to cuDNN 9.10, the last for this GPU: %s",
                                      how_to_install(c, TN_CUDNN, "")));
}

static tn_outcome little_shared_memory(tn_case *c, int library) {
    int64_t bytes = c->machine->shared_memory_bytes;
    if (library != TN_NCCL || !is_needed(c, library) || !file_in_use(c, library) || bytes <= 0 ||
        bytes > SMALL_SHARED_MEMORY)
        return TN_NO_FINDING;
    return (tn_outcome){TN_WARNING,
                        tn_say(c, "/dev/shm has only %d MiB, which can make NCCL fail between GPUs",
                               (int)(bytes >> 20)),
                        c->machine->container
                            ? "start the container with `--shm-size=1g` or `--ipc=host`"
                            : "run `sudo mount -o remount,size=1G /dev/shm`"};
}

const tn_rule tn_library_rules[] = {
    {"library_corrupt", TN_EACH_LIBRARY, damaged},
    {"library_mismatch", TN_EACH_LIBRARY, other_major},
    {"library_missing", TN_EACH_LIBRARY, missing},
    {"library_missing", TN_EACH_LIBRARY, missing_dependency},
    {"capability_unsupported", TN_EACH_GPU, cudnn_dropped_gpu},
    {"multiple_toolkits", TN_EACH_LIBRARY, several_toolkits},
    {"runtime_error", TN_EACH_LIBRARY, little_shared_memory},
    {0},
};
