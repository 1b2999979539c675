/* Sizes that cross the block, tile and thread boundaries of tuned kernels, `simd`'s above all. */
#include "tests/kernels/cases.h"

#define LAST "channels_last=1 "
#define SAME LAST "pads=1,1,1,1 "
#define HEADS_INSIDE "q_perm=0,2,1,3 k_perm=0,2,1,3 v_perm=0,2,1,3 out_perm=0,2,1,3 scale=0.3 "

/* Winograd's transforms add and cancel terms several times as large as the result. */
#define WINOGRAD .slack = 4

const kernel_case blocked_cases[] = {
    /* Each height of a register tile, under a full panel and each narrower one. */
    {"fc", "[1,29] $[29,67] $[67]", "", .later_inputs = "[2,29] $[29,67] $[67]"},
    {"fc", "[7,29] $[29,67] $[67]", "", .later_inputs = "[11,29] $[29,67] $[67]"},
    {"fc", "[1,13] $[13,27] $[27]", "", .later_inputs = "[2,13] $[13,27] $[27]"},
    {"fc", "[7,13] $[13,27] $[27]", "", .later_inputs = "[11,13] $[13,27] $[27]"},
    {"fc", "[1,19] $[41,19]", "transpose_weight=1", .later_inputs = "[2,19] $[41,19]"},
    {"fc", "[7,19] $[41,19]", "transpose_weight=1", .later_inputs = "[11,19] $[41,19]"},
    /* Blocks of the depth: the bias and addend come in once, and the activation comes last. */
    {"fc", "[13,1101] $[1101,131] $[131] [13,131]", "activation=relu"},
    {"fc", "[8,777] $[70,777] $[70] [8,70]", "activation=gelu transpose_weight=1"},
    {"fc", "[1,4500] $[4500,70] $[70] [1,70]", "activation=silu"},
    /* Blocks of rows, and shares by rows and by columns. */
    {"fc", "[701,37] $[37,70] $[70] [701,70]",
     "activation=clip activation_alpha=-2 activation_beta=3"},
    {"fc", "[5,300] $[300,461] $[461]", "activation=hard_swish"},
    {"fc", "[9,3]? $[3,70] - [9,70]?", "activation=relu"},
    /* Addends that cannot join the tiles. */
    {"fc", "[9,20] $[20,70] $[70] [9,1]", "activation=relu"},
    {"fc", "[9,20] $[20,70] - [2,9,70]", ""},

    /* Direct convolution: a stem, long and many segments, strided 1x1, groups, a line. */
    {"conv", "[2,37,45,3] $[35,3,7,7] $[35]", LAST "strides=2,2 pads=3,3,3,3 activation=relu"},
    {"conv", "[1,9,7,190] $[20,190,3,3] $[20] [1,5,4,20]", SAME "strides=2,2 activation=relu"},
    {"conv", "[1,15,16,5] $[9,5,7,6]", LAST "dilations=2,2 pads=1,2,3,4"},
    {"conv", "[3,31,29,18] $[70,18,1,1] $[70]", LAST "strides=2,2"},
    {"conv", "[1,53,55,19] $[5,19,1,1]", LAST "strides=2,2"},
    {"conv", "[1,20,21,48] $[88,6,3,3] $[88] [1,20,21,88]", SAME "group=8 activation=tanh"},
    {"conv", "[2,700,9] $[17,9,5] $[17]", LAST "pads=4,0 dilations=3"},
    /* Bands of lines: across images, wholly in the padding, and with no padding at all. */
    {"conv", "[2,21,50,180] $[3,180,3,3] $[3] [2,11,50,3]", SAME "strides=2,1 activation=relu"},
    {"conv", "[1,5,70,240] $[2,240,2,1] $[2]", LAST "pads=7,0,8,0"},
    {"conv", "[1,14,66,256] $[4,128,2,2]", LAST "group=2"},
    /* Depthwise, in wide and narrow runs of channels, and with windows wholly in the padding. */
    {"conv", "[2,19,23,115] $[115,1,3,3] $[115] [2,19,23,115]", SAME "group=115 activation=relu"},
    {"conv", "[1,17,26,37] $[37,1,5,5]", LAST "group=37 strides=2,2 pads=2,2,1,1 activation=silu"},
    {"conv", "[1,3,12,9] $[9,1,2,2] $[9]", LAST "group=9 dilations=4,2 pads=6,4,5,4"},
    /* Strips of 7 pixels: ending in the padding, short of it, and with too much of it. */
    {"conv", "[1,5,14,21] $[21,1,3,3] $[21] [1,5,14,21]", SAME "group=21"},
    {"conv", "[1,6,27,19] $[19,1,3,3] $[19]", SAME "group=19 strides=2,2"},
    {"conv", "[2,7,7,35] $[35,1,5,5] $[35]", LAST "group=35 pads=2,2,2,2"},
    {"conv", "[1,9,28,8] $[8,1,2,5]", LAST "group=8 strides=1,2 dilations=3,1 pads=4,1,4,2"},
    {"conv", "[1,4,19,17] $[17,1,3,3]", LAST "group=17 pads=0,0,0,4"},
    {"conv", "[1,4,13,17] $[17,1,3,3]", LAST "group=17 pads=0,2,0,1"},
    {"max_pool", "[2,23,37,83]!", SAME "kernel_shape=3,3 strides=2,2 ceil_mode=1"},
    /* Winograd: images that fit tiles of 4x4, of 2x4 and of 2x2 best; ragged edges; blocks. */
    {"conv", "[2,23,26,19] $[70,19,3,3] $[70] [2,23,26,70]", SAME "activation=relu", WINOGRAD,
     .later_inputs = "[1,2,1,19] $[70,19,3,3] $[70] [1,2,1,70]"},
    {"conv", "[1,2,191,33] $[37,33,3,3] $[37]", SAME "activation=hard_swish", WINOGRAD},
    {"conv", "[45,2,2,50] $[52,50,3,3] - [45,2,2,52]", SAME, WINOGRAD},
    {"conv", "[1,33,31,16] $[16,16,3,3]", LAST "pads=0,2,1,0", WINOGRAD},
    {"conv", "[1,22,22,48] $[130,48,3,3] $[130]", SAME, WINOGRAD},

    /* Attention: blocks of queries, a few queries, keys stored transposed, and masks. */
    {"attention", "[2,101,3,20] [2,70,3,20] [2,70,3,35] [2,1,1,70]=0,-inf,0.5", HEADS_INSIDE},
    {"attention", "[1,1,7,9] [1,1,530,9] [1,1,530,5]~0:1 [7,530]", "scale=1"},
    {"attention", "[1,2,11,17] [1,1,17,70] [1,1,70,8] [11,1]", "k_perm=0,1,3,2 scale=0.5"},
    {"attention", "[2,2,3,40] [2,75,3,40] [2,75,3,70] [2,75]", HEADS_INSIDE},
    {"attention", "[1,2,1,37] [1,2,37,70] [1,2,70,8]", "k_perm=0,1,3,2 scale=0.5"},
    {"attention", "[1,9,2,8] [1,19,2,8] [1,19,2,8] [9,1]=0,-inf", HEADS_INSIDE "zero_nan=1"},
    {"attention", "[1,9,2,8] [1,19,2,8] [1,19,2,8] [9,1]=0,-3.4028234e38", HEADS_INSIDE},

    /* Recurrent layers wider than a panel; ragged sequences; directions side by side. */
    {"lstm",
     "[20,3,19] $[2,276,19]~-0.2:0.2 $[2,276,69]~-0.2:0.2 $[2,552] int32[3]=20,0,7 [2,3,69] "
     "[2,3,69]",
     "direction=bidirectional"},
    {"gru", "[9,2,19] $[1,111,19]~-0.2:0.2 $[1,111,37]~-0.2:0.2 $[1,222] int32[2]=4,9 [1,2,37]",
     "direction=reverse"},
    {"gru", "[9,1,19] $[2,111,19]~-0.2:0.2 $[2,111,37]~-0.2:0.2 $[2,222]",
     "direction=bidirectional linear_before_reset=1"},
    {"lstm", "[3,2,4] $[1,20,4] $[1,20,5] - int32[2]=3,-1", "", .fails = true},

    /* Rows long enough to be summed in halves, and enough elements to be shared among threads. */
    {"softmax log_softmax", "[67,531]~-20:20", "axis=-1"},
    {"softmax log_softmax", "[19,37]!", "axis=-1"},
    {"layer_norm", "[17,2309]~1000:1001 $[2309] $[2309]", "axis=-1"},
    {"reduce_sum reduce_mean", "[7,5003]~0:1", "axes=1"},
    {"reduce_sum reduce_mean", "[3,13,11,133]~0:1", "axes=1,2"},
    {"relu leaky_relu sigmoid tanh hard_sigmoid hard_swish silu gelu gelu_tanh erf exp sqrt neg "
     "abs "
     "reciprocal",
     "[33001]~-12:12?", ""},
    {"exp sigmoid tanh erf", "[1001]~-110:110!", ""},
    {"pow", "[3,67]? $[]=2", ""},
    {"add sub mul div max min", "[33001]? [33001]?", ""},
    {"add sub mul div max min", "[5,1,67] [101,1]", ""},
    {"sum", "[33001] [33001] [33001] [33001]", ""},
    {"where", "bool[3,1,67] [3,167,67] []", ""},
    {"transpose", "[2,131,133]", "perm=0,2,1"},
    {"transpose", "[1,3,11003]", "perm=0,2,1"},
    {"transpose", "[1,11003,3]", "perm=0,2,1"},
    {"transpose", "[5,7,3,19]", "perm=0,2,1,3"},
    {"transpose", "[5,7,3,19]", "perm=3,1,2,0"},
    {0},
};
