/* What the oneDNN and OpenBLAS backends promise besides right numbers. */
#include "api/tables.h"
#include "backends/common/gemm.h"
#include "runtime/base/cpu.h"
#include "runtime/base/parallel.h"
#include "tests/kernels/compare.h"
#include "tests/kernels/sample.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static tn_backend_slot *open_or_skip(const char *name) {
    char path[TN_PATH_BYTES];
    tn_backend_slot *slot = tn_builtin_backends.cpu;
    while (strcmp(slot->name, name) != 0)
        slot++;
    if (!slot->built_in && !tn_plugin_find(name, path))
        skip();
    assert_non_null(tn_backend_slot_open(slot));
    return slot;
}

#ifdef _WIN32
#define OPENBLAS_FILE "libscipy_openblas"
#else
#define OPENBLAS_FILE "libopenblas"
#endif

static void facts_name_the_library_and_its_file(void **state) {
    const tn_backend_facts *facts = &open_or_skip(*state)->facts;
    bool onednn = strcmp(*state, "onednn") == 0;
    char path[TN_PATH_BYTES];
    assert_string_equal(facts->library, onednn ? "oneDNN" : "OpenBLAS");
    assert_in_range(facts->version[0], '0', '9');
    assert_true(tn_library_path(facts->landmark, path));
    assert_non_null(strstr(path, onednn ? "libdnnl" : OPENBLAS_FILE));
    assert_string_not_equal(facts->isa, "");
    if (onednn && tn_allowed_isa() != TN_ISA_BASELINE)
        assert_string_equal(facts->isa, tn_isa_name(tn_allowed_isa()));
    else if (onednn && tn_cpu_isa() != TN_ISA_BASELINE)
        assert_string_equal(facts->isa, "sse4.1");
}

enum { ROWS = 70, DEPTH = 200, COLUMNS = 130, CALLERS = 4 };

/* An fc that was created for any number of rows, and what `reference` gives for all of them. */
typedef struct shared_fc {
    kernel_sample sample;
    tn_launch created;
} shared_fc;

static void create_fc(shared_fc *fc, const char *backend_name) {
    const tn_backend *backend = open_or_skip(backend_name)->backend;
    const char *reason;
    tn_tensor *out = fc->sample.outputs;
    assert_false(sample_parse(&fc->sample, &tn_op_fc, TENON_FLOAT32, "[70,200] $[200,130]", "", 1));
    out->data = tn_pool_alloc(&fc->sample.pool, tn_tensor_bytes(out), 1);
    tn_launch oracle = {.call = fc->sample.call, .threads = 1};
    assert_non_null(tn_backend_find_kernel(open_or_skip("reference")->backend, &oracle, &reason));
    assert_false(tn_launch_once(&oracle));

    tn_tensor inputs[] = {{TENON_FLOAT32, 2, {TENON_DYNAMIC, DEPTH}, NULL}, fc->sample.inputs[1]};
    fc->created = (tn_launch){.call = fc->sample.call, .threads = 2};
    fc->created.call.inputs = inputs;
    const tn_kernel *kernel = tn_backend_find_kernel(backend, &fc->created, &reason);
    assert_true(kernel && (!kernel->create || kernel->create(&fc->created) == TENON_OK));
    fc->created.call.inputs = NULL;
}

static void destroy_fc(shared_fc *fc) {
    if (fc->created.state)
        fc->created.kernel->destroy(fc->created.state);
    tn_pool_free(&fc->sample.pool);
}

/* Plans and runs the first rows, as one context would. */
static tenon_status run_rows(const shared_fc *fc, int rows) {
    tn_tensor inputs[] = {fc->sample.inputs[0], fc->sample.inputs[1]};
    tn_tensor expected = fc->sample.outputs[0];
    inputs[0].dims[0] = expected.dims[0] = rows;
    tn_tensor got = expected;
    TN_TRY_ALLOC(got.data = malloc(tn_tensor_bytes(&got)));
    tn_kernel created_already = *fc->created.kernel;
    created_already.create = NULL;
    created_already.destroy = NULL;
    tn_launch launch = fc->created;
    launch.kernel = &created_already;
    launch.call.inputs = inputs;
    launch.call.outputs = &got;
    tenon_status status = tn_launch_once(&launch);
    if (!status)
        status = compare_tensors(&tn_op_fc, &got, &expected, 1);
    free(got.data);
    return status;
}

typedef struct caller {
    const shared_fc *fc;
    int index, failures;
} caller;

static void call_repeatedly(void *argument) {
    caller *self = argument;
    int own_threads = 5 + self->index;
    tn_parallel_exchange_team((tn_team){.threads = own_threads});
    for (int i = 0; i < 8; i++)
        self->failures += run_rows(self->fc, ROWS >> (i + self->index) % 7) != TENON_OK;
    self->failures += tn_parallel_exchange_team((tn_team){.threads = 1}).threads != own_threads;
}

static void threads_share_a_kernel_and_keep_their_settings(void **state) {
    shared_fc fc = {0};
    create_fc(&fc, *state);
    caller callers[CALLERS];
    tn_thread *threads[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.fc = &fc, .index = i};
        assert_false(tn_thread_start(call_repeatedly, &callers[i], &threads[i]));
    }
    int failures = 0;
    for (int i = 0; i < CALLERS; i++) {
        tn_thread_join(threads[i]);
        failures += callers[i].failures;
    }
    destroy_fc(&fc);
    assert_int_equal(failures, 0);
}

static tn_allocator plain;
static int live_blocks, allocations_left = -1;

static void *allocate_counted(void *user, size_t bytes) {
    (void)user;
    if (allocations_left == 0)
        return NULL;
    allocations_left -= allocations_left > 0;
    live_blocks++;
    return plain.allocate(plain.user, bytes);
}

static void free_counted(void *user, void *memory) {
    (void)user;
    live_blocks -= memory != NULL;
    plain.free(plain.user, memory);
}

static int count_blocks(void **state) {
    (void)state;
    live_blocks = 0;
    plain = tn_set_allocator((tn_allocator){allocate_counted, free_counted, NULL});
    return 0;
}

static int stop_counting(void **state) {
    (void)state;
    tn_set_allocator(plain);
    return live_blocks;
}

static void onednn_shares_weights_between_shapes(void **state) {
    (void)state;
    shared_fc fc = {0};
    create_fc(&fc, "onednn");
    assert_int_equal(fc.created.absorbed_inputs, TN_INPUT(1));
    int before = live_blocks;
    for (int rows = 1; rows <= ROWS; rows += 3)
        assert_false(run_rows(&fc, rows));
    /* A single row may want an order of its own: two blocks. */
    assert_in_range(live_blocks - before, 0, 2);
    destroy_fc(&fc);
}

static void onednn_survives_running_out_of_memory(void **state) {
    (void)state;
    shared_fc fc = {0};
    create_fc(&fc, "onednn");
    int failures = 0;
    tenon_status status;
    do {
        allocations_left = failures;
        status = run_rows(&fc, 1);
    } while (status == TENON_OUT_OF_MEMORY && ++failures);
    allocations_left = -1;
    destroy_fc(&fc);
    assert_int_equal(status, TENON_OK);
    assert_true(failures >= 2);
}

enum { LIMIT = 4 };

static void multiply_within_limit(const tn_gemm *g) {
    const int64_t sizes[] = {g->m, g->n, g->k, g->a_pitch, g->b_pitch, g->c_pitch};
    for (int i = 0; i < TN_COUNT_OF(sizes); i++)
        assert_in_range(sizes[i], 1, LIMIT);
    assert_true(g->a_pitch >= (g->transpose_a ? g->m : g->k) && g->c_pitch >= g->n &&
                g->b_pitch >= (g->transpose_b ? g->k : g->n));
    const double *a = (const double *)g->a, *b = (const double *)g->b;
    for (int64_t i = 0; i < g->m * g->n; i++) {
        int64_t m = i / g->n, n = i % g->n;
        double *c = (double *)g->c + m * g->c_pitch + n;
        *c = g->accumulate ? *c : 0;
        for (int64_t k = 0; k < g->k; k++)
            *c += a[g->transpose_a ? k * g->a_pitch + m : m * g->a_pitch + k] *
                  b[g->transpose_b ? n * g->b_pitch + k : k * g->b_pitch + n];
    }
}

/* Stands in, with a limit of 4, for sizes beyond the BLAS integer. */
static void a_product_is_cut_to_fit_a_limit(void **state) {
    (void)state;
    double a[81], b[81], c[81];
    for (int variant = 0; variant < 32; variant++) {
        int m = variant & 1 ? 9 : 3, n = variant & 2 ? 6 : 2, k = variant & 4 ? 7 : 4;
        bool turn_a = variant & 8, turn_b = variant & 16;
        for (int i = 0; i < 81; i++) {
            a[i] = i < m * k ? (turn_a ? i % m + 1 : i / k + 1) * (turn_a ? i / m : i % k) : -1;
            b[i] = i < n * k ? (turn_b ? i / k + 1 : i % n + 1) * (turn_b ? i % k : i / n) : -1;
            c[i] = -1;
        }
        tn_gemm gemm = {sizeof *a,      m, n,         k,         turn_a,    turn_b,
                        false,          1, (char *)a, (char *)b, (char *)c, turn_a ? m : k,
                        turn_b ? k : n, n};
        tn_gemm_within(&gemm, LIMIT, multiply_within_limit);
        int sum_of_squares = (k - 1) * k * (2 * k - 1) / 6;
        for (int i = 0; i < 81; i++)
            assert_int_equal((int)c[i],
                             i < m * n ? (i / n + 1) * (i % n + 1) * sum_of_squares : -1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(facts_name_the_library_and_its_file, "onednn"),
        cmocka_unit_test_prestate(facts_name_the_library_and_its_file, "openblas"),
        cmocka_unit_test_prestate(threads_share_a_kernel_and_keep_their_settings, "onednn"),
        cmocka_unit_test_prestate(threads_share_a_kernel_and_keep_their_settings, "openblas"),
        cmocka_unit_test_setup_teardown(onednn_shares_weights_between_shapes, count_blocks,
                                        stop_counting),
        cmocka_unit_test_setup_teardown(onednn_survives_running_out_of_memory, count_blocks,
                                        stop_counting),
        cmocka_unit_test(a_product_is_cut_to_fit_a_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
