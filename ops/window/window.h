/* Ops that slide a window over one to three spatial axes. */
#ifndef TENON_OPS_WINDOW_WINDOW_H
#define TENON_OPS_WINDOW_WINDOW_H

#include "ops/elementwise/activation.h"
#include "runtime/op/catalog.h"

/* Inputs and outputs are [N, C, spatial...], or [N, spatial..., C] with channels_last. These five
 * attributes follow each other, from TN_CONV_WINDOW or TN_POOL_WINDOW on. They are as in ONNX, and
 * an empty list means the default. */
enum {
    TN_WINDOW_STRIDES,
    TN_WINDOW_PADS,
    TN_WINDOW_DILATIONS,
    TN_WINDOW_AUTO_PAD,
    TN_WINDOW_CHANNELS_LAST,
    TN_WINDOW_ATTR_COUNT
};
enum { TN_PAD_NOTSET, TN_PAD_SAME_UPPER, TN_PAD_SAME_LOWER, TN_PAD_VALID };

/* (x, weight, optional bias, optional addend). The weight is [M, C / group, spatial...] in either
 * layout. */
enum {
    TN_CONV_WINDOW = TN_EPILOGUE_ATTR_COUNT,
    TN_CONV_GROUP = TN_CONV_WINDOW + TN_WINDOW_ATTR_COUNT
};
extern const tn_op tn_op_conv;

/* (x). max_pool has storage_order and may have a second output, of indices; average_pool has
 * count_include_pad. */
enum {
    TN_POOL_WINDOW,
    TN_POOL_KERNEL_SHAPE = TN_WINDOW_ATTR_COUNT,
    TN_POOL_CEIL_MODE,
    TN_MAX_POOL_STORAGE_ORDER,
    TN_AVERAGE_POOL_COUNT_INCLUDE_PAD = TN_MAX_POOL_STORAGE_ORDER
};
extern const tn_op tn_op_max_pool, tn_op_average_pool;

extern const tn_family tn_window_family;

/* A call whose shapes are known, with the padding worked out. It always has three spatial axes:
 * a call with fewer gets leading ones of size 1, so a 2-D image's height is index 1. */
enum { TN_WINDOW_AXES = 3 };
typedef struct tn_window {
    int spatial_rank; /* the call's own */
    bool channels_last;
    int64_t batches, in_channels, out_channels, groups;
    int64_t in[TN_WINDOW_AXES], out[TN_WINDOW_AXES], kernel[TN_WINDOW_AXES];
    int64_t stride[TN_WINDOW_AXES], dilation[TN_WINDOW_AXES];
    /* With ceil_mode, the last window may reach past pad_end. */
    int64_t pad_begin[TN_WINDOW_AXES], pad_end[TN_WINDOW_AXES];
    tn_tensor result; /* the output's shape, before any addend */
} tn_window;
tn_window tn_conv_measure(const tn_call *call);
tn_window tn_pool_measure(const tn_call *call);

/* The same with checks, for shape rules: sizes that are not yet known come out dynamic. */
tenon_status tn_conv_resolve(const tn_call *call, tn_window *window);
tenon_status tn_pool_resolve(const tn_call *call, tn_window *window);

#endif
