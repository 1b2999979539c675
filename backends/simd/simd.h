/* The tuned float32 CPU backend, for AVX-512 and AVX2. docs/simd.md describes its three layers. */
#ifndef TENON_SIMD_SIMD_H
#define TENON_SIMD_SIMD_H

#include "runtime/backend/backend.h"

extern const tn_backend tn_simd_backend;

#endif
