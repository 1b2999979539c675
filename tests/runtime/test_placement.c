/* Placement on CPU devices and toy GPUs. The three examples are those of TensorFlow's GPU guide. */
#include "api/tables.h"
#include "tests/runtime/checks.h"
#include "tests/runtime/toy_gpu.h"

#include <stdlib.h>
#include <unistd.h>

#define NONE TENON_NO_VALUE

static tenon_status try_compile(tenon_graph *graph, tenon_value result, tenon_options options,
                                const tn_backends *backends, tenon_model **model) {
    options.size = sizeof options;
    options.log_placement = TENON_ON;
    capture_log();
    assert_ok(tenon_graph_add_output(graph, "result", result));
    tenon_status status = tn_model_compile(&graph->graph, &options, backends, model);
    tenon_graph_free(graph);
    return status;
}

static tenon_tensor *evaluate(tenon_graph *graph, tenon_value result, tenon_options options) {
    tenon_model *model = NULL;
    assert_ok(try_compile(graph, result, options, toy_gpu_backends(), &model));
    tenon_tensor *input = float_tensor(DIMS(2), (float[]){-1, 2});
    tenon_tensor *output = run_once(model, tenon_model_input_count(model) ? input : NULL);
    tenon_tensor_free(input);
    tenon_model_free(model);
    assert_int_equal(toy_gpu.bytes, 0);
    return output;
}

static tenon_value on(tenon_graph *graph, const char *device, const char *op, const char *name,
                      tenon_value x, tenon_value y) {
    assert_ok(tenon_graph_push_device(graph, device));
    tenon_value result = apply(graph, op, name, x, y);
    assert_ok(tenon_graph_pop_device(graph));
    return result;
}

static tenon_value guide_product(tenon_graph *graph, const char *device, const char *name) {
    const float one_to_six[] = {1, 2, 3, 4, 5, 6};
    return on(graph, device, "matmul", name, float_constant(graph, DIMS(2, 3), one_to_six),
              float_constant(graph, DIMS(3, 2), one_to_six));
}

static void a_missing_gpu_falls_back_to_the_cpu_and_never_to_another_gpu(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value a = float_constant(graph, DIMS(3), (float[]){1, 2, 3});
    assert_floats(evaluate(graph, on(graph, "/gpu:7", "add", "c", a, a), (tenon_options){0}),
                  FLOATS(2, 4, 6));
    assert_int_equal(occurrences(captured_log(), "warning: /gpu:7 cannot be used"), 1);
    assert_contains(captured_log(), "c (add): /cpu:0 ");
    assert_contains(captured_log(), "; asked for /gpu:7; there are only 2 toy GPUs\n");
    assert_int_equal(toy_gpu.peak_bytes, 0);
}

static void a_placed_product_of_constants_runs_on_its_device(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    assert_floats(evaluate(graph, guide_product(graph, "/gpu:1", "c"), (tenon_options){0}),
                  FLOATS(22, 28, 49, 64));
    assert_string_equal(captured_log(), "c (matmul): /gpu:1 toy\nc (copy): /gpu:1 -> /cpu:0\n");
    assert_int_equal(toy_gpu.launches, 1);
}

static void two_devices_compute_and_the_cpu_adds(void **state) {
    (void)state;
    static const char *const devices[][2] = {
        {"/gpu:0", "/gpu:1"}, {"/cpu:1", "/cpu:2"}, {"/cpu:2", "/gpu:1"}};
    for (int i = 0; i < TN_COUNT_OF(devices); i++) {
        tenon_graph *graph = new_graph();
        tenon_value left = guide_product(graph, devices[i][0], "left");
        tenon_value right = guide_product(graph, devices[i][1], "right");
        assert_floats(
            evaluate(graph, on(graph, "/cpu:0", "sum", "total", left, right), (tenon_options){0}),
            FLOATS(44, 56, 98, 128));
        assert_int_equal(occurrences(captured_log(), "\n"), 5);
        assert_int_equal(occurrences(captured_log(), devices[i][0]), 2);
        assert_int_equal(occurrences(captured_log(), devices[i][1]), 2);
        assert_contains(captured_log(), "total (sum): /cpu:0 ");
    }
}

static void inner_scopes_beat_outer_ones_and_the_last_pattern_beats_all(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value y = apply(graph, "neg", "default", float_input(graph, "x", DIMS(2)), NONE);
    assert_ok(tenon_graph_push_device(graph, "/gpu:1"));
    y = apply(graph, "abs", "outer", on(graph, "/cpu", "neg", "inner", y, NONE), NONE);
    y = apply(graph, "mul", "square", y, apply(graph, "relu", "named", y, NONE));
    const char *const patterns[] = {"nam*=/cpu:1", "n?med=/cpu:2", "op:MUL=/gpu:0", "typo*=/cpu:1"};
    assert_floats(
        evaluate(graph, y,
                 (tenon_options){.device = "/cpu:1", .placements = patterns, .placement_count = 4}),
        FLOATS(1, 4));
    static const char *const lines[] = {
        "default (neg): /cpu:1", "inner (neg): /cpu:0",
        "outer (abs): /gpu:1",   "named (relu): /cpu:2",
        "square (mul): /gpu:0",  "warning: the placement pattern 'typo*' matches no node"};
    for (int i = 0; i < TN_COUNT_OF(lines); i++)
        assert_contains(captured_log(), lines[i]);
    assert_int_equal(occurrences(captured_log(), "warning"), 1);
    assert_int_equal(toy_gpu.peer_copies, 1);
}

static void values_move_once_constants_at_load_and_shapes_not_at_all(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    tenon_value x = float_input(graph, "x", DIMS(TENON_DYNAMIC));
    tenon_value weight = float_constant(graph, DIMS(1), (float[]){3});
    tenon_value y = apply(graph, "sub", "y", apply(graph, "mul", "a", x, weight),
                          apply(graph, "add", "b", x, weight));
    y = apply(graph, "reshape", "same", y, apply(graph, "shape", "size", y, NONE));
    tenon_model *model = NULL;
    assert_ok(try_compile(graph, y, (tenon_options){0}, toy_gpu_backends(), &model));
    assert_contains(captured_log(), "size (shape): /cpu:0 planner");
    assert_int_equal(toy_gpu.uploads, 1);
    tenon_tensor *input = float_tensor(DIMS(2), (float[]){1, 2});
    for (int run = 1; run <= 2; run++) {
        assert_floats(run_once(model, input), FLOATS(-1, 1));
        assert_int_equal(toy_gpu.uploads, 1 + run);
        assert_int_equal(toy_gpu.downloads, run);
    }
    tenon_tensor_free(input);
    tenon_model_free(model);
}

static tenon_value chain_through_tanh(tenon_graph *graph) {
    tenon_value x = float_input(graph, "x", DIMS(2));
    tenon_value zeros = apply(graph, "tanh", "squash", apply(graph, "sub", "zeros", x, x), NONE);
    return apply(graph, "add", "y", apply(graph, "tanh", "again", zeros, NONE), x);
}

static void only_the_nodes_without_a_kernel_leave_the_gpu(void **state) {
    (void)state;
    tenon_graph *graph = new_graph();
    assert_floats(evaluate(graph, chain_through_tanh(graph), (tenon_options){.device = "/gpu:1"}),
                  FLOATS(-1, 2));
    assert_int_equal(occurrences(captured_log(), "warning"), 1);
    assert_contains(captured_log(), "warning: 2 nodes run on /cpu:0 instead of /gpu:1: the toy "
                                    "backend does not take tanh");
    assert_contains(captured_log(), "y (add): /gpu:1 toy");
}

static void strict_placement_names_node_reason_and_devices(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"/gpu:1", "node 'squash' cannot run on /gpu:1: the toy backend does not take tanh"},
        {"/gpu:2", "node 'zeros' cannot run on /gpu:2: there are only 2 toy GPUs"},
        {"/gpu:2", "devices: /cpu:0, /cpu:1, /cpu:2, /gpu:0, /gpu:1"},
        {"/cpu:3", "there are 3 CPU devices; TENON_CPU_DEVICES"}};
    for (int i = 0; i < TN_COUNT_OF(cases); i++) {
        tenon_graph *graph = new_graph();
        tenon_model *model = NULL;
        assert_fails(try_compile(graph, chain_through_tanh(graph),
                                 (tenon_options){.device = cases[i][0], .strict = TENON_ON},
                                 toy_gpu_backends(), &model),
                     TENON_DEVICE_UNAVAILABLE, cases[i][1]);
    }
}

static atomic_int arrived;

/* Succeeds only if another node is running at the same time. */
static tenon_status meet(tn_launch *launch) {
    enum { MILLISECONDS_BEFORE_GIVING_UP = 60000 };
    arrived++;
    for (int waited = 0; arrived < 2 && waited < MILLISECONDS_BEFORE_GIVING_UP; waited++)
        usleep(1000);
    for (int i = 0; i < 2; i++)
        ((float *)launch->call.outputs->data)[i] = (float)launch->threads;
    return arrived < 2 ? tn_fail(TENON_RUNTIME_ERROR, "it ran alone") : TENON_OK;
}

static void cpu_devices_run_side_by_side_and_share_the_threads(void **state) {
    (void)state;
    static const tn_kernel kernels[] = {
        {.op = "exp", .run = meet}, {.op = "log", .run = meet}, {0}};
    static const tn_kernel *const families[] = {kernels, NULL};
    static const tn_backend meeting = {.name = "meeting", .families = families};
    static tn_backend_slot slots[2] = {{.name = "meeting", .built_in = &meeting}};
    slots[1].name = "reference";
    slots[1].built_in = tn_builtin_backends.cpu[tn_builtin_backends.cpu_count - 1].built_in;
    const tn_backends backends = {.cpu = slots, .cpu_count = 2};

    tenon_graph *graph = new_graph();
    tenon_value x = float_input(graph, "x", DIMS(2));
    tenon_value left = on(graph, "/cpu:0", "exp", "left", x, NONE);
    tenon_value y =
        on(graph, "/cpu:0", "mul", "y", left, on(graph, "/cpu:1", "log", "right", x, NONE));
    tenon_model *model = NULL;
    assert_ok(try_compile(graph, y, (tenon_options){.threads = 7}, &backends, &model));
    tenon_tensor *input = float_tensor(DIMS(2), NULL);
    assert_floats(run_once(model, input), FLOATS(4 * 3, 4 * 3));
    tenon_tensor_free(input);
    tenon_model_free(model);
}

int main(void) {
    setenv("TENON_CPU_DEVICES", "3", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_gpu_falls_back_to_the_cpu_and_never_to_another_gpu),
        cmocka_unit_test(a_placed_product_of_constants_runs_on_its_device),
        cmocka_unit_test(two_devices_compute_and_the_cpu_adds),
        cmocka_unit_test(inner_scopes_beat_outer_ones_and_the_last_pattern_beats_all),
        cmocka_unit_test(values_move_once_constants_at_load_and_shapes_not_at_all),
        cmocka_unit_test(only_the_nodes_without_a_kernel_leave_the_gpu),
        cmocka_unit_test(strict_placement_names_node_reason_and_devices),
        cmocka_unit_test(cpu_devices_run_side_by_side_and_share_the_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
