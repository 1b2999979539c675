/* For weights small enough that multiplying bytes as such cannot saturate. */
#define TABLE simd_bytes_small_avx2
#define VEC_LANES 8
#define PANEL_VECTORS 2
#define GROUP 4

#include "backends/simd/narrow/multiply.h"
