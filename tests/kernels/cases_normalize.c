#include "tests/kernels/cases.h"

#define SOFTMAX "softmax log_softmax"

const kernel_case normalize_cases[] = {
    {SOFTMAX " hardmax", "[3,37]~-5:5", .dtypes = TN_FLOAT_DTYPES},
    {SOFTMAX, "[9,19]!"},
    {SOFTMAX, "[4,3]=0,-inf,1,-inf,-inf,-inf,1000,999,-1000,-3e38,0,1"},
    {SOFTMAX, "[5,1]"},
    {SOFTMAX, "[2,0]"},
    {SOFTMAX " hardmax", "[2,7,19]~-5:5", "axis=1"},
    {"hardmax", "[2,7,131]!", "axis=1"},
    {SOFTMAX, "[131,257]~-9:9", "axis=1"},

    {"layer_norm", "[3,37] $[37] $[37]", .dtypes = TN_FLOAT_DTYPES},
    {"layer_norm", "[9,19]! $[19]", "epsilon=0.1"},
    {"layer_norm", "[2,3,17]", "axis=1"},
    {"layer_norm", "[2,3,17] $[3,17] $[3,17]", "axis=-2"},
    {"layer_norm", "[2,3,17] $[17] $[3,1]", "axis=1"},
    {"layer_norm", "[2,3,17] - $[17]"},
    {"layer_norm", "[5,1] $[1] $[1]"},
    {"layer_norm", "[0,4] $[4] $[4]"},
    {"layer_norm", "[131,384] $[384] $[384]"},
    /* Rounding the mean costs 1e-5 of the spread here; summing raw squares would cost 1e-2. */
    {"layer_norm", "[3,67]~99:101", .slack = 10},

    {"rms_norm", "[3,37] $[37]", .dtypes = TN_FLOAT_DTYPES},
    {"rms_norm", "[9,19]!", "epsilon=0.1"},
    {"rms_norm", "[2,3,17] $[3,17]", "axis=1"},
    {"rms_norm", "[2,3,17] $[3,1]"},
    {"rms_norm", "[131,576]~0:3 $[576]"},

    {"batch_norm", "[2,3,5,7]! $[3] $[3] $[3] $[3]~0.1:2", .dtypes = TN_FLOAT_DTYPES},
    {"batch_norm", "[5,19] $[19] $[19] $[19] $[19]~0:1", "epsilon=0.5"},
    {0}};
