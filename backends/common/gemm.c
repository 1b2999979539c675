#include "backends/common/gemm.h"

tn_gemm tn_gemm_part(const tn_gemm *gemm, tn_gemm_axis axis, int64_t begin, int64_t end) {
    tn_gemm part = *gemm;
    int64_t skip = begin * (int64_t)gemm->element_size;
    if (axis == TN_GEMM_M) {
        part.m = end - begin;
        part.a += skip * (gemm->transpose_a ? 1 : gemm->a_pitch);
        part.c += skip * gemm->c_pitch;
    } else if (axis == TN_GEMM_N) {
        part.n = end - begin;
        part.b += skip * (gemm->transpose_b ? gemm->b_pitch : 1);
        part.c += skip;
    } else {
        part.k = end - begin;
        part.a += skip * (gemm->transpose_a ? gemm->a_pitch : 1);
        part.b += skip * (gemm->transpose_b ? 1 : gemm->b_pitch);
        part.accumulate |= begin > 0;
    }
    return part;
}

void tn_gemm_within(const tn_gemm *gemm, int64_t limit, void (*multiply)(const tn_gemm *)) {
    const int64_t sizes[] = {gemm->m, gemm->n, gemm->k};
    int64_t most[] = {limit, limit, limit};
    /* An operand whose pitch is too large goes one stored row at a time, where no pitch is used. */
    if (gemm->a_pitch > limit)
        most[gemm->transpose_a ? TN_GEMM_K : TN_GEMM_M] = 1;
    if (gemm->b_pitch > limit)
        most[gemm->transpose_b ? TN_GEMM_N : TN_GEMM_K] = 1;
    if (gemm->c_pitch > limit)
        most[TN_GEMM_M] = 1;
    for (int axis = 0; axis < TN_COUNT_OF(sizes); axis++) {
        if (sizes[axis] <= most[axis])
            continue;
        for (int64_t begin = 0, end; begin < sizes[axis]; begin = end) {
            end = sizes[axis] - begin < most[axis] ? sizes[axis] : begin + most[axis];
            tn_gemm part = tn_gemm_part(gemm, (tn_gemm_axis)axis, begin, end);
            tn_gemm_within(&part, limit, multiply);
        }
        return;
    }
    tn_gemm fitting = *gemm;
    fitting.a_pitch = gemm->a_pitch < limit ? gemm->a_pitch : limit;
    fitting.b_pitch = gemm->b_pitch < limit ? gemm->b_pitch : limit;
    fitting.c_pitch = gemm->c_pitch < limit ? gemm->c_pitch : limit;
    multiply(&fitting);
}

static void drop_idle_transposes(tn_matmul_geometry *geometry) {
    geometry->transpose_x &= geometry->m > 1 && geometry->k > 1;
    geometry->transpose_y &= geometry->n > 1 && geometry->k > 1;
}

tn_matmul_geometry tn_matmul_measure_merged(const tn_call *call) {
    tn_matmul_geometry geometry = tn_matmul_measure(call);
    drop_idle_transposes(&geometry);
    for (; geometry.batch_rank > 0 && geometry.batch_count > 0; geometry.batch_rank--) {
        int axis = geometry.batch_rank - 1;
        int64_t size = geometry.batch_dims[axis];
        if (size > 1 && (geometry.transpose_x || geometry.y_strides[axis] != 0))
            break;
        geometry.m *= size;
        geometry.batch_count /= size;
    }
    return geometry;
}

tn_matmul_geometry tn_fc_as_matmul(const tn_call *call) {
    tn_fc_geometry fc = tn_fc_measure(call);
    tn_matmul_geometry geometry = {.m = fc.m, .n = fc.n, .k = fc.k, .batch_count = 1};
    geometry.transpose_y = call->attrs[TN_FC_TRANSPOSE_WEIGHT].i != 0;
    drop_idle_transposes(&geometry);
    return geometry;
}
