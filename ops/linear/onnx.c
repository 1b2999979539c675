#include "ops/linear/onnx.h"

#include "ops/linear/linear.h"
#include "ops/spell.h"

#include <math.h>

static int gemm(tn_onnx_node *node) {
    tn_emitter *emit = node->emit;
    int a = tn_onnx_input(node, 0), b = tn_onnx_input(node, 1), c = tn_onnx_input(node, 2);
    double beta = tn_onnx_float(node, "beta", 1);
    for (int i = 0; i < 2; i++) {
        const tn_tensor *operand = tn_emitted(emit, tn_onnx_input(node, i));
        if (operand->rank >= 0 && operand->rank != 2)
            tn_emit_fail(emit, TENON_INVALID_ARGUMENT, "it takes matrices, but input %d is %s", i,
                         tn_describe(operand).text);
    }
    if (tn_dtype_in(tn_emitted(emit, c)->dtype, TN_INTEGER_DTYPES) && beta != trunc(beta))
        tn_emit_fail(emit, TENON_UNSUPPORTED, "for integers, beta must be a whole number");
    if (node->opset < 7)
        (void)tn_onnx_has(node, "broadcast");
    bool transpose_a = tn_onnx_int(node, "transA", 0), transpose_b = tn_onnx_int(node, "transB", 0);
    int product =
        tn_spell_matmul(emit, a, b, transpose_a, transpose_b, tn_onnx_float(node, "alpha", 1));
    if (c == TN_NO_VALUE || beta == 0)
        return product;
    return tn_spell_add_optional(emit, product, tn_spell_scale(emit, c, beta));
}

static void import_gemm(tn_onnx_node *node) {
    node->outputs[0] = gemm(node);
}

const tn_onnx_rule tn_linear_onnx[] = {
    {.type = "Det", .op = &tn_op_det},
    {.type = "Gemm", .import = import_gemm},
    {.type = "MatMul", .op = &tn_op_matmul},
    {0},
};
