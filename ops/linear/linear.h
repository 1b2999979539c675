/* Matrix products. */
#ifndef TENON_OPS_LINEAR_LINEAR_H
#define TENON_OPS_LINEAR_LINEAR_H

#include "ops/elementwise/activation.h"
#include "runtime/op/catalog.h"

/* (x, y) */
enum { TN_MATMUL_TRANSPOSE_X, TN_MATMUL_TRANSPOSE_Y, TN_MATMUL_ALPHA };
extern const tn_op tn_op_matmul;

/* (x, weight, optional bias, optional addend). The weight is [K, N], or [N, K] if transposed. */
enum { TN_FC_IN_NUM_COL_DIMS = TN_EPILOGUE_ATTR_COUNT, TN_FC_TRANSPOSE_WEIGHT };
extern const tn_attr_spec tn_fc_attrs[];
extern const tn_op tn_op_fc;

/* softmax(scale * q * k' + mask) * v, which only fusion makes.
 *
 * Transposing the rank-4 inputs by their perms gives q[B, H, S, D], k[B, H, T, D] and
 * v[B, H, T, E]; the output is the result [B, H, S, E] transposed by out_perm. The optional mask,
 * of rank 4 or less, has q's dtype. Everything broadcasts as it would in matmul and add. With
 * zero_nan, probabilities that are NaN, as in a wholly masked row, count as 0. */
enum { TN_ATTENTION_Q, TN_ATTENTION_K, TN_ATTENTION_V, TN_ATTENTION_MASK };
enum {
    TN_ATTENTION_Q_PERM,
    TN_ATTENTION_K_PERM,
    TN_ATTENTION_V_PERM,
    TN_ATTENTION_OUT_PERM,
    TN_ATTENTION_SCALE,
    TN_ATTENTION_ZERO_NAN
};
extern const tn_op tn_op_attention;

/* (x): the determinants of the square matrices in the last two axes. */
extern const tn_op tn_op_det;

extern const tn_family tn_linear_family;

/* What kernels need to know of a call whose shapes are known. Strides count elements, and are 0
 * along a broadcast axis. */

/* out[batch][m][n], dense, from x[batch][m][k] and y[batch][k][n]; either may be stored
 * transposed. */
typedef struct tn_matmul_geometry {
    int64_t m, n, k;
    bool transpose_x, transpose_y;
    int64_t batch_count;
    int batch_rank;
    int64_t batch_dims[TN_MAX_RANK], x_strides[TN_MAX_RANK], y_strides[TN_MAX_RANK];
} tn_matmul_geometry;
tn_matmul_geometry tn_matmul_measure(const tn_call *call);
void tn_matmul_offsets(const tn_matmul_geometry *geometry, int64_t batch, int64_t *x, int64_t *y);

typedef struct tn_fc_geometry {
    int64_t m, n, k;
    tn_tensor product; /* the shape before the addend */
} tn_fc_geometry;
tn_fc_geometry tn_fc_measure(const tn_call *call);

typedef struct tn_attention_geometry {
    int64_t batches, heads, queries, keys, depth, value_depth;
    /* Strides along the axes named above; the mask's are [B, H, S, T]. */
    int64_t q[4], k[4], v[4], mask[4], out[4];
} tn_attention_geometry;
tn_attention_geometry tn_attention_measure(const tn_call *call);

/* Parts of the above that the shape rules share, so they allow for dynamic dimensions. */
tn_tensor tn_matmul_batch_shape(const tn_tensor *operand);
/* Sets m, n, k and the transposes, and gives the k that y has. */
void tn_matmul_measure_matrices(const tn_call *call, tn_matmul_geometry *geometry, int64_t *y_k);
/* An entry of the attribute `perm`; an empty one leaves the axes in order. */
int tn_attention_perm(const tn_call *call, int perm, int axis);
/* The shape of q, k or v after its transposition. */
tn_tensor tn_attention_operand(const tn_call *call, int input);

#endif
