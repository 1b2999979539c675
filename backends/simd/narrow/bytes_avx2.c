/* Bytes are widened to 16 bits, since the instruction that multiplies them as such saturates. */
#define TABLE simd_bytes_avx2
#define VEC_LANES 8
#define PANEL_VECTORS 2
#define GROUP 2

#include "backends/simd/narrow/multiply.h"
