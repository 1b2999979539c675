/* Training through the C API. The expected values are worked out by hand. */
#include "tests/runtime/checks.h"

static void a_failed_gradient_leaves_the_graph_as_it_was(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value x = float_input(graph, "x", DIMS(2)), gradient = TENON_NO_VALUE;
    tenon_value steps = apply(graph, "floor", "steps", x, TENON_NO_VALUE);
    tenon_value y = apply(graph, "mul", "square", steps, steps);
    int nodes = graph->graph.node_count, values = graph->graph.value_count;
    assert_fails(tenon_gradients(graph, y, &x, 1, &gradient), TENON_UNSUPPORTED, "node 'steps'");
    assert_fails(tenon_gradients(graph, 99, &x, 1, &gradient), TENON_INVALID_ARGUMENT, "99");
    assert_fails(tenon_gradients(graph, y, &gradient, 1, &gradient), TENON_INVALID_ARGUMENT, "-1");
    assert_int_equal(graph->graph.node_count, nodes);
    assert_int_equal(graph->graph.value_count, values);
    tenon_graph_free(graph);
}

static void fused_all_reduces_feed_a_step(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value w = float_input(graph, "w", DIMS(TENON_DYNAMIC)), shares[2], first[2], second[2];
    tenon_value square = apply(graph, "mul", "square", w, w), updated;
    assert_ok(tenon_gradients(graph, square, &w, 1, &shares[0]));
    assert_ok(tenon_gradients(graph, apply(graph, "mul", "cube", square, w), &w, 1, &shares[1]));
    assert_ok(tenon_graph_add_op(graph, "all_reduce", shares, 2, NULL, 0, first, 2));
    assert_ok(
        tenon_graph_add_op(graph, "all_reduce", (tenon_value[]){w, w}, 2, NULL, 0, second, 2));
    /* 2w - (2w + 3w^2) / 2 */
    tenon_value step[] = {second[0], first[1], float_constant(graph, DIMS(1), (float[]){0.5F})};
    assert_ok(tenon_graph_add_op(graph, "sgd", step, 3, NULL, 0, &updated, 1));
    assert_ok(tenon_graph_add_output(graph, "updated", updated));
    tenon_model *model = NULL;
    assert_ok(tenon_model_compile(graph, NULL, &model));
    tenon_tensor *input = float_tensor(DIMS(2), (float[]){1, -2});
    assert_floats(run_once(model, input), FLOATS(-0.5F, -8));
    tenon_tensor_free(input);
    tenon_model_free(model);
    tenon_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_gradient_leaves_the_graph_as_it_was),
        cmocka_unit_test(fused_all_reduces_feed_a_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
