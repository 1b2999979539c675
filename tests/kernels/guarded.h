/* Memory between guard bytes, on the host or on a backend's device. */
#ifndef TENON_TESTS_KERNELS_GUARDED_H
#define TENON_TESTS_KERNELS_GUARDED_H

#include "runtime/backend/backend.h"

/* With no `ops`, the host. */
typedef struct memory_place {
    const tn_device_ops *ops;
    int index;
    void *stream;
} memory_place;

typedef struct guarded_memory {
    void *data;              /* for the kernel; NULL until it is created */
    unsigned char *contents; /* on the host: the bytes as of the last guarded_check */
    size_t bytes;

    memory_place place;
    unsigned char *host_block, *device_block;
    size_t lead;
    unsigned char poison;
} guarded_memory;

/* Holds `initial`, or `poison` if that is NULL, `shift` bytes past an aligned address. The guards
 * hold `poison` too, so that reading them spoils a result. */
tenon_status guarded_create(guarded_memory *memory, memory_place place, size_t bytes, size_t shift,
                            const void *initial, unsigned char poison);
/* Brings `contents` up to date, and fails if a guard was written. `what` names the memory. */
tenon_status guarded_check(guarded_memory *memory, const char *what);
void guarded_free(guarded_memory *memory);

#endif
