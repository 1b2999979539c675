#define TABLE simd_narrow_avx2
#define VEC_LANES 8
#define PANEL_VECTORS 2

#include "backends/simd/narrow/table.h"
