/* Ops that place, pick or resample elements. */
#include "tests/kernels/cases.h"

const kernel_case sampling_cases[] = {
    {"pad", "[2,3,7] $int64[6]=0,1,2,1,-1,3", "", TN_ALL_DTYPES},
    {"pad", "[3,7] $int64[4]=1,2,2,3", "mode=reflect"},
    {"tile", "[2,3,5] $int64[3]=2,1,3"},
    {"one_hot", "int64[2,3]~0:4 $int64[]=5 [2]"},
    {"scatter_elements", "[3,5] int64[3,1]~0:4 [3,1]", "axis=1"},
    {"scatter_nd", "[4,5] int64[2,1]=3,0 [2,5]", "reduction=add"},
    {"tensor_scatter", "[2,7,3] [2,2,3] int64[2]=1,4", "axis=1"},
    {"reverse_sequence", "[5,2,3] int64[2]=3,5"},
    {"resize", "[1,3,5,7] - $[4]=1,1,2,1.5", "mode=linear"},
    {"grid_sample", "[2,3,5,7] [2,3,3,2]"},
    {"affine_grid", "[2,2,3] $int64[4]=2,1,3,5"},
    {"max_roi_pool", "[2,3,9,7] [2,5]=1,0,1,5,6,0,-2,2,9,30", "pooled_shape=2,3"},
    {"roi_align", "[2,3,9,7] [2,4]=0,1,5,6,2,2,4,3 int64[2]=1,0", "output_height=2 output_width=3"},
    {"conv_transpose", "[2,3,5,4] $[3,5,3,2] $[5]", "strides=2,3 pads=1,0,0,1"},
    {"deform_conv", "[1,2,4,5] $[3,2,2,2] [1,8,3,4]"},
    {"lp_pool", "[2,3,7,5]", "kernel_shape=3,2 strides=2,1"},
    {"max_unpool", "[1,1,2,2] int64[1,1,2,2]=0,3,9,14", "kernel_shape=2,2 strides=2,2"},
    {"col2im", "[1,8,6] $int64[2]=3,4 $int64[2]=2,2"},
    {"dft", "[2,7,2]", "", F32_F64},
    {"mel_weight_matrix", "$int64[]=3 $int64[]=16 $int64[]=8000 $[]=0 $[]=4000"},
    /* With no spread, since each run draws new numbers. */
    {"random_uniform", "$int64[2]=3,5", "low=2 high=2"},
    {"random_normal", "$int64[2]=3,5", "mean=2 scale=0"},
    {"top_k", "[3,11]? $int64[1]=4", "axis=1"},
    {"nonzero", "[3,5]=0,1,0,2"},
    {"unique", "[11]=3,1,3,2"},
    {"non_max_suppression", "[1,5,4]~0:9 [1,2,5] int64[1]=3 [1]=0.3"},
    /* An empty tensor is the empty sequence. */
    {"sequence_splice", "[0] int64[]=0 [3,5] []"},
    {"sequence_length", "[0]"},
    {"split_to_sequence", "[3,7] int64[]=3", "axis=1"},
    {"sequence_at", "[0] int64[]=0", .fails = true},
    {"concat_from_sequence", "[30]", "axis=0", .fails = true},
    {0}};
