/* As for AVX2, on the CPUs that lack VNNI. */
#define TABLE simd_bytes_avx512
#define VEC_LANES 16
#define PANEL_VECTORS 4
#define GROUP 2

#include "backends/simd/narrow/multiply.h"
