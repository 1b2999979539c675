/* What vocoders, segmenters and detectors add to a plain network, at sizes that threads share. */
#include "tests/kernels/cases.h"

#define LAST "channels_last=1 "
#define COMPARISONS "equal greater greater_or_equal less less_or_equal"
#define F32_I32 (TN_FLOAT32_ONLY | TN_DTYPE_BIT(TENON_INT32))

const kernel_case media_cases[] = {
    {"conv_transpose", "[2,401,19] $[19,35,16] $[35]", LAST "strides=8 pads=4,4 activation=relu",
     .later_inputs = "[1,1,19] $[19,35,16] $[35]"},
    {"conv_transpose", "[2,5,7,24] $[24,17,2,2] $[17] [2,10,14,17]", LAST "strides=2,2"},
    {"conv_transpose", "[1,9,70,24] $[24,1,2,2] $[1]", LAST "strides=2,2 activation=sigmoid"},
    {"conv_transpose", "[2,5,4,3]? $[3,5,3,5] $[5] [5]", LAST "strides=2,3 pads=1,0,0,1"},
    {"conv_transpose", "[1,5,4,6] $[6,2,3,4] $[6]", LAST "group=3 strides=4,6 dilations=2,4"},
    {"conv_transpose", "[1,4,5,3] $[3,2,3,3]", LAST "strides=2,1 dilations=3,2 pads=5,0,1,6"},
    /* Outputs that no tap reaches. */
    {"conv_transpose", "[1,3,4,5] $[5,3,1,2] $[3]", LAST "strides=3,5 output_padding=2,4"},
    {"conv_transpose", "[1,3,4,5] $[5,3,3,3] $[3]", LAST "strides=2,2 output_shape=8,7"},
    {"conv_transpose", "[1,3,4,5] $[5,3,4,3]", LAST "strides=2,2 auto_pad=same_lower"},
    {"conv_transpose", "[1,0,5] $[5,3,4] $[3]", LAST "strides=2"},

    /* Products of very few columns. */
    {"conv", "[2,1301,32]~-0.2:0.2 $[1,32,7]", LAST "pads=3,3 activation=tanh"},
    {"conv", "[2,5,43,37]! $[3,37,3,2] $[3] [2,3,41,3]", LAST "dilations=1,2 activation=relu"},
    {"conv", "[1,150,70] $[2,35,2] $[2]", LAST "group=2 strides=2"},
    {"fc", "[77,131] $[131,2] $[2]"},

    {"pad", "[3,70,211] $int64[6]=1,-2,3,0,5,-7 []"},
    {"pad", "[2,50,7,90] $int64[4]=60,2,1,9 - $int64[2]=1,2", "mode=reflect"},
    {"pad", "[70001] $int64[2]=5,64", "mode=edge"},
    {"pad", "[3,7] $int64[4]=4,-2,2,11", "mode=wrap"},
    {"pad", "[3,0] $int64[4]=1,2,0,1 $[]=2"},
    {"pad", "[3,4] $int64[4]=-4,0,3,0"},
    {"pad tile", "[] $int64[0]"},
    {"tile", "[50,1,301] $int64[3]=2,3,1"},
    {"gather", "[3,50,1] int64[]=-1", "axis=2"},
    {"gather", "[301,50] int32[211]~-50:49", "axis=1"},
    {"concat", "[3,101,7,24] [3,101,7,1] [3,101,7,0] [3,101,7,9]", "axis=3"},
    {"split", "[2,300,111] $int64[3]=1,0,299", "axis=1", .outputs = 3},
    {"slice", "[3,150,111] $int64[2]=-1,-2 $int64[2]=-999,-999 $int64[2]=1,2 $int64[2]=-1,-1"},
    {"slice", "[9,4,3] $int64[2]=8,1 $int64[2]=-99,2 $int64[2]=0,2 $int64[2]=-2,1"},
    {"resize", "[2,23,19,24] - $[4]=1,2,3,1", .later_inputs = "[1,1,1,1] - $[4]=1,2,3,1"},
    {"resize", "[2,9,41,37] - - $int64[2]=100,23", "axes=3,2 nearest_mode=ceil"},
    {"resize", "[5,7] $[4]=-0.3,0.2,0.9,1.4 - $int64[2]=9,8",
     "coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=7"},
    {"resize", "[2,23,19,35]! - $[4]=1,2,3,1", "mode=linear"},
    {"resize", "[2,9,41,37] - - $int64[2]=100,13", "axes=3,2 mode=cubic antialias=1"},
    {"resize", "[5,7] $[4]=-0.3,0.2,0.9,1.4 - $int64[2]=9,8",
     "mode=linear coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=7"},
    {"resize", "[3,5] - $[2]=1,1", "mode=linear"},

    {"average_pool", "[2,33,31,70]",
     LAST "kernel_shape=3,4 strides=2,3 pads=1,2,0,1 ceil_mode=1 count_include_pad=1"},
    {"average_pool", "[2,9,11,1]", LAST "kernel_shape=3,2 dilations=2,3 pads=3,2,4,3"},
    {"average_pool", "[1,4,5,6,3]", LAST "kernel_shape=2,3,2 pads=0,2,0,0,2,1"},
    {"average_pool", "[2,301,19]", LAST "kernel_shape=100 strides=67"},

    {"log softplus elu sin cos", "[70001]~-40:40"},
    {"log sin cos", "[20001]~0:32768"},
    {"log", "[20001]~0.5:2"},
    {"log softplus sin cos", "[8]=1e-45,1e-39,1.2e-38,5e-20,1,2e19,3.4e38,-3.4e38"},
    {"elu", "[37]~-4:4", "alpha=0.3"},
    {"pow", "[3,37]! $[]=3"},
    {"pow", "[3,37]~-3:3 $int64[1]=8"},
    {"pow", "[7]=-inf,-1,-0,0.3,9,inf,nan $[]=0.5"},
    {"prelu", "[2,7,9,19]! $[19]"},

    {COMPARISONS, "[300,1]=1,2,3 [131]=3,1,2,2", .dtypes = F32_I32},
    {COMPARISONS, "[3,131]=1,2,3,2 [3,1]=2,1,3", .dtypes = F32_I32},
    {COMPARISONS, "[3,131]! [131]!"},
    {COMPARISONS, "[] []", .dtypes = F32_I32},
    {"cast", "uint8[70001]~0:255", "to=float32"},
    {"cast", "bool[3,131]", "to=float32"},
    {"reduce_max reduce_min", "[211,331]", "axes=0"},
    {"reduce_max reduce_min", "[211,331]", "axes=1"},
    {"reduce_max reduce_min", "[9,131]?", "axes=1"},
    {0}};
