/* 32 registers: a tile of 6 x 4 sums, streaming its panel from the second-level cache. */
#define TABLE simd_routines_avx512
#define VEC_LANES 16
#define PANEL_VECTORS 4
#define PANEL_DEPTH 512

#include "backends/simd/vector/table.h"
