/* Linked into every plugin: its entry point, and the core's services under their usual names. */
#include "runtime/backend/plugin.h"

#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#define PLUGIN_EXPORT __declspec(dllexport)
#else
#define PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

static const tn_host *core;

PLUGIN_EXPORT const tn_backend *tenon_plugin_entry(const char *version, const tn_host *host,
                                                   const char **own_version);

const tn_backend *tenon_plugin_entry(const char *version, const tn_host *host,
                                     const char **own_version) {
    *own_version = TN_PLUGIN_VERSION;
    if (strcmp(version, TN_PLUGIN_VERSION) != 0)
        return NULL;
    core = host;
    return tn_plugin_backend;
}

void tn_error_set(const char *format, ...) {
    char message[TN_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    core->error_set("%s", message);
}

const char *tn_error_message(void) {
    return core->error_message();
}

void *tn_alloc(size_t bytes) {
    return core->alloc(bytes);
}

void *tn_alloc_zeroed(size_t count, size_t size) {
    return core->alloc_zeroed(count, size);
}

void tn_free(void *memory) {
    core->free(memory);
}

void tn_parallel_for(int threads, int64_t count, int64_t grain, tn_range_task task,
                     void *argument) {
    core->parallel_for(threads, count, grain, task, argument);
}

tn_team tn_parallel_exchange_team(tn_team team) {
    return core->parallel_exchange_team(team);
}

int tn_parallel_most_threads(void) {
    return core->parallel_most_threads();
}

tn_isa tn_cpu_isa(void) {
    return core->cpu_isa();
}

tn_isa tn_allowed_isa(void) {
    return core->allowed_isa();
}

long tn_process_id(void) {
    return core->process_id();
}
