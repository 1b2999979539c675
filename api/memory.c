/* The host's allocator, and giving the process's caches back. */
#include "api/handles.h"
#include "api/tables.h"

static tenon_allocate_callback host_allocate;

static void *allocate_from_host(void *user, size_t bytes) {
    return host_allocate(user, bytes, TN_ALIGNMENT);
}

tenon_status tenon_set_allocator(tenon_allocate_callback allocate, tenon_free_callback release,
                                 void *user) {
    TN_REQUIRE(allocate);
    TN_REQUIRE(release);
    if (tn_has_allocated())
        return tn_invalid("tenon has allocated memory already; set the allocator before any other "
                          "call into tenon");
    host_allocate = allocate;
    (void)tn_set_allocator((tn_allocator){allocate_from_host, release, user});
    return TENON_OK;
}

void tenon_trim(void) {
    tn_global_lock();
    for (int i = 0; i < tn_builtin_backends.cpu_count; i++) {
        const tn_backend *backend = tn_builtin_backends.cpu[i].backend;
        if (backend && backend->trim)
            backend->trim();
    }
    tn_global_unlock();
    tn_trim_heap();
}
