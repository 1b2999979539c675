#include "runtime/backend/registry.h"

#include "runtime/backend/plugin.h"
#include "runtime/base/float_mode.h"

#include <stdio.h>
#include <string.h>

static const tn_host host = {
    .error_set = tn_error_set,
    .error_message = tn_error_message,
    .alloc = tn_alloc,
    .alloc_zeroed = tn_alloc_zeroed,
    .free = tn_free,
    .parallel_for = tn_parallel_for,
    .parallel_exchange_team = tn_parallel_exchange_team,
    .parallel_most_threads = tn_parallel_most_threads,
    .cpu_isa = tn_cpu_isa,
    .allowed_isa = tn_allowed_isa,
    .process_id = tn_process_id,
};

bool tn_plugin_find(const char *name, char path[TN_PATH_BYTES]) {
    /* The second serves a program in bin/ that holds the core itself. The last is the one named
     * when the plugin is in neither. */
    static const char *const folders[] = {"", TN_SLASH ".." TN_SLASH "lib", ""};
    char core[TN_PATH_BYTES];
    char *end =
        tn_library_path((tn_function)tn_plugin_find, core) ? strrchr(core, *TN_SLASH) : NULL;
    *path = '\0';
    for (int i = 0; end && i < TN_COUNT_OF(folders); i++) {
        int length =
            snprintf(path, TN_PATH_BYTES, "%.*s%s" TN_SLASH "%stenon_%s%s", (int)(end - core), core,
                     folders[i], TN_LIBRARY_PREFIX, name, TN_LIBRARY_SUFFIX);
        if (length < TN_PATH_BYTES && tn_file_exists(path))
            return true;
    }
    return false;
}

static tenon_status load_plugin(const char *name, const tn_backend **backend) {
    char path[TN_PATH_BYTES];
    void *library;
    if (!tn_plugin_find(name, path))
        return tn_fail(TENON_IO_ERROR, "its plugin is not installed: there is no %s", path);
    if (tn_library_open(path, &library) != TENON_OK)
        return tn_fail(TENON_IO_ERROR, "its plugin does not load: %s", tn_error_message());
    tn_plugin_entry entry = (tn_plugin_entry)tn_library_function(library, TN_PLUGIN_ENTRY_NAME);
    if (!entry)
        return tn_fail(TENON_IO_ERROR, "%s is not a tenon plugin", path);
    const char *version = "unknown";
    *backend = entry(TN_PLUGIN_VERSION, &host, &version);
    if (!*backend)
        return tn_fail(TENON_IO_ERROR, "%s was built for tenon %s, and this is %s", path, version,
                       TN_PLUGIN_VERSION);
    return TENON_OK;
}

static tenon_status start_backend(tn_backend_slot *slot) {
    const tn_backend *backend = slot->built_in;
    if (!backend)
        TN_TRY(load_plugin(slot->name, &backend));
    if (backend->start)
        TN_TRY(backend->start(&slot->facts));
    if (slot->facts.landmark && !tn_library_path(slot->facts.landmark, slot->path))
        slot->path[0] = '\0';
    slot->backend = backend;
    return TENON_OK;
}

const tn_backend *tn_backend_slot_open(tn_backend_slot *slot) {
    if (!slot->tried) {
        tn_global_lock();
        /* A library built with -ffast-math changes the settings as it loads. */
        tenon_status status = TENON_OK;
        if (!slot->tried)
            TN_IN_STANDARD_FLOATS(status = start_backend(slot));
        if (status != TENON_OK)
            (void)snprintf(slot->problem, sizeof slot->problem, "%s", tn_error_message());
        slot->tried = true;
        tn_global_unlock();
    }
    return slot->backend;
}
