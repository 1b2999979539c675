/* Divides a kernel's scratch into arrays. The same code sizes it in `prepare`, where there is no
 * memory yet, and finds the arrays in `run`. */
#ifndef TENON_BACKENDS_REFERENCE_CARVE_H
#define TENON_BACKENDS_REFERENCE_CARVE_H

#include <stddef.h>
#include <stdint.h>

typedef struct tn_carver {
    char *memory;
    size_t bytes;
} tn_carver;

/* Room for `count` doubles or int64s. */
static inline void *tn_carve(tn_carver *carver, int64_t count) {
    void *array = carver->memory ? carver->memory + carver->bytes : NULL;
    carver->bytes += (size_t)count * sizeof(double);
    return array;
}

#endif
