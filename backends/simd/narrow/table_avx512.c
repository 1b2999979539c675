#define TABLE simd_narrow_avx512
#define VEC_LANES 16
#define PANEL_VECTORS 4

#include "backends/simd/narrow/table.h"
