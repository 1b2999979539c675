/* VNNI adds four products of bytes to each sum in one instruction. */
#define TABLE simd_narrow_vnni
#define VEC_LANES 16
#define PANEL_VECTORS 4
#define GROUP 4

#include "backends/simd/narrow/table.h"
