/* 16 registers: a tile of 6 x 2 sums. */
#define TABLE simd_routines_avx2
#define VEC_LANES 8
#define PANEL_VECTORS 2
#define PANEL_DEPTH 768

#include "backends/simd/vector/table.h"
