/* Finds the sections of an ELF or PE file, without loading it and without trusting it. */
#ifndef TENON_DIAGNOSIS_BINARY_H
#define TENON_DIAGNOSIS_BINARY_H

#include "runtime/base/error.h"

#include <stdbool.h>

typedef struct tn_bytes {
    const unsigned char *data;
    size_t size;
} tn_bytes;

/* The little-endian number of `width` bytes at `offset`; 0 if that is past the end. */
uint64_t tn_bytes_number(tn_bytes bytes, uint64_t offset, int width);
/* False if the range is not all there. */
bool tn_bytes_slice(tn_bytes bytes, uint64_t offset, uint64_t size, tn_bytes *slice);

typedef tenon_status (*tn_section_visitor)(void *user, const char *name, tn_bytes section);

/* Fails with TENON_UNSUPPORTED for another format and TENON_IO_ERROR for a damaged file. */
tenon_status tn_binary_sections(tn_bytes file, tn_section_visitor visit, void *user);

#endif
