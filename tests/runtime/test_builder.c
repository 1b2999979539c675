/* Building graphs through the public API. The expected values are worked out by hand. */
#include "tests/runtime/checks.h"

static tenon_tensor *evaluate(tenon_graph *graph, tenon_value result) {
    tenon_model *model = NULL;
    assert_ok(tenon_graph_add_output(graph, "result", result));
    assert_ok(tenon_model_compile(graph, NULL, &model));
    tenon_graph_free(graph);
    tenon_tensor *output = run_once(model, NULL);
    tenon_model_free(model);
    return output;
}

static void the_core_ops_chain(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value weight, hidden, product, doubled, total;
    tenon_value x = float_constant(graph, DIMS(1, 2, 2), (float[]){1, 2, 3, 4});
    tenon_value bias = float_constant(graph, DIMS(1, 3), (float[]){1, -2, -9});
    assert_ok(tenon_fill_constant(graph, TENON_FLOAT32, DIMS(2, 3), 0.5, &weight));
    /* [[2.5, 0, 0], [4.5, 1.5, 0]] */
    assert_ok(tenon_fc(graph, x, weight, bias, 2, "relu", &hidden));
    /* 2 * [[6.25, 11.25], [11.25, 22.5]] */
    assert_ok(tenon_matmul(graph, hidden, hidden, 0, 1, 2.0, &product));
    assert_ok(tenon_sum(graph, (tenon_value[]){product, x, product}, 3, &doubled));
    assert_ok(tenon_reduce_sum(graph, doubled, (int64_t[]){-1}, 1, 1, &total));
    tenon_tensor *output = evaluate(graph, total);
    assert_int_equal(tenon_tensor_rank(output), 3);
    assert_floats(output, FLOATS(73, 142));
}

static void a_dot_product_and_a_full_sum_are_scalars(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value x = float_constant(graph, DIMS(3), (float[]){1, 2, 3}), dot, total, both;
    assert_ok(tenon_matmul(graph, x, x, 1, 1, 1.0, &dot));
    assert_ok(tenon_reduce_sum(graph, x, NULL, 0, 0, &total));
    assert_ok(tenon_sum(graph, (tenon_value[]){dot, total}, 2, &both));
    tenon_tensor *output = evaluate(graph, both);
    assert_int_equal(tenon_tensor_rank(output), 0);
    assert_floats(output, FLOATS(20));
}

static void values_know_their_shapes(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value x = float_input(graph, "x", DIMS(TENON_DYNAMIC, 4, 5)), y;
    assert_ok(tenon_matmul(graph, x, x, 1, 0, 1.0, &y));
    tenon_value_info info = {.size = sizeof info};
    assert_ok(tenon_graph_value(graph, y, &info));
    assert_int_equal(info.rank, 3);
    assert_memory_equal(info.dims, ((int64_t[]){TENON_DYNAMIC, 5, 5}), 3 * sizeof(int64_t));
    tenon_graph_free(graph);
}

static void mistakes_are_named_and_leave_the_graph_usable(void **state) {
    (void)state;
    const tenon_status invalid = TENON_INVALID_ARGUMENT;
    tenon_graph *graph = new_graph();
    tenon_model *model = NULL;
    tenon_value x = float_constant(graph, DIMS(1, 2), (float[]){1, -2}), y;
    assert_fails(tenon_matmul(graph, x, x, 0, 0, 1, &y), invalid, "float32[1, 2], float32[1, 2]");
    assert_fails(tenon_matmul(graph, x, 77, 0, 0, 1, &y), invalid, "77 is not a value");
    assert_fails(tenon_matmul(graph, x, TENON_NO_VALUE, 0, 0, 1, &y), invalid,
                 "input 1 is required");
    assert_fails(tenon_fc(graph, x, x, TENON_NO_VALUE, 1, "rely", &y), invalid, "relu");
    assert_fails(tenon_sum(graph, NULL, 0, &y), invalid, "at least 1 input");
    assert_fails(tenon_fill_constant(graph, TENON_FLOAT32, DIMS(-3), 0, &y), invalid, "negative");
    assert_fails(tenon_fill_constant(graph, TENON_FLOAT32, DIMS(INT64_MAX, 4), 0, &y), invalid,
                 "too large");
    assert_fails(tenon_graph_add_op(graph, "nope", &x, 1, NULL, 0, &y, 1), TENON_UNSUPPORTED,
                 "nope");
    assert_fails(tenon_graph_add_op(graph, "softmax", &x, 1,
                                    &(tenon_attribute){.name = "dim", .text = "1"}, 1, &y, 1),
                 invalid, "it has axis");
    assert_fails(tenon_graph_pop_device(graph), invalid, "no device scope");
    assert_fails(tenon_graph_push_device(graph, "/gpu:x"), invalid, "not a device");
    assert_fails(tenon_model_compile(graph, NULL, &model), invalid, "no outputs");
    assert_fails(tenon_graph_add_output(NULL, "y", x), invalid, "graph is NULL");
    assert_floats(evaluate(graph, apply(graph, "relu", "y", x, TENON_NO_VALUE)), FLOATS(1, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_core_ops_chain),
        cmocka_unit_test(a_dot_product_and_a_full_sum_are_scalars),
        cmocka_unit_test(values_know_their_shapes),
        cmocka_unit_test(mistakes_are_named_and_leave_the_graph_usable)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
