/* The suite catches planted bugs, on the host and on a device. */
#include "tests/kernels/suite.h"

#include <math.h>
#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

typedef enum planted_bug {
    NO_BUG,
    INEXACT,
    LOSES_NAN,
    SKIPS_THE_LAST,
    WRITES_PAST_OUTPUT,
    WRITES_BEFORE_OUTPUT,
    WRITES_PAST_SCRATCH,
    TRUSTS_SCRATCH,
    CHANGES_INPUT,
    BREAKS_IN_PLACE,
    BREAKS_ON_THREADS,
    NEEDS_ALIGNMENT,
    KEEPS_THE_FIRST_SHAPE,
    ALLOCATES
} planted_bug;

static planted_bug bug;

/* A device whose addresses the host cannot use: they have their top bit set. */
static void *flip(const void *address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (void *)((uintptr_t)address ^ ~(UINTPTR_MAX >> 1));
}

static int open_streams;

static tenon_status device_allocate(int index, size_t bytes, void **memory) {
    assert_int_equal(index, 1);
    *memory = flip(tn_alloc(bytes));
    return TENON_OK;
}

static void device_free(int index, void *memory) {
    assert_int_equal(index, 1);
    tn_free(flip(memory));
}

static tenon_status create_stream(int index, void **stream) {
    open_streams += index;
    *stream = &open_streams;
    return TENON_OK;
}

static void destroy_stream(void *stream) {
    --*(int *)stream;
}

static tenon_status synchronize(void *stream) {
    return stream == &open_streams ? TENON_OK : tn_invalid("that is not the stream");
}

static tenon_status upload(int index, void *stream, void *to, const void *from, size_t bytes) {
    (void)index;
    memcpy(flip(to), from, bytes);
    return synchronize(stream);
}

static tenon_status download(void *stream, void *to, const void *from, size_t bytes) {
    memcpy(to, flip(from), bytes);
    return synchronize(stream);
}

static const tn_device_ops device = {.allocate = device_allocate,
                                     .free = device_free,
                                     .create_stream = create_stream,
                                     .destroy_stream = destroy_stream,
                                     .upload = upload,
                                     .download = download,
                                     .synchronize = synchronize};

static float *reach(const tn_launch *launch, void *address) {
    return launch->device.kind == TN_GPU ? flip(address) : address;
}

static tenon_status neg_prepare(tn_launch *launch) {
    launch->scratch_bytes = sizeof(float);
    return launch->device.kind == TN_GPU ? synchronize(launch->stream) : TENON_OK;
}

static tenon_status neg_run(tn_launch *launch) {
    float *x = reach(launch, launch->call.inputs[0].data),
          *scratch = reach(launch, launch->scratch);
    float *out = reach(launch, launch->call.outputs[0].data);
    int64_t count = tn_element_count(launch->call.inputs);
    bool wrong = (bug == BREAKS_ON_THREADS && launch->threads > 1) ||
                 (bug == NEEDS_ALIGNMENT && (uintptr_t)x % 16) ||
                 (bug == KEEPS_THE_FIRST_SHAPE && count != 19);
    if (bug != TRUSTS_SCRATCH)
        *scratch = wrong ? 1 : 0;
    if (bug == BREAKS_IN_PLACE)
        out[0] = 0;
    for (int64_t i = 0; i < count - (bug == SKIPS_THE_LAST); i++)
        out[i] =
            bug == LOSES_NAN && isnan(x[i]) ? 0 : *scratch - x[i] * (bug == INEXACT ? 1.00001F : 1);
    float *const stray[ALLOCATES + 1] = {[WRITES_PAST_OUTPUT] = out + count,
                                         [WRITES_BEFORE_OUTPUT] = out - 1,
                                         [WRITES_PAST_SCRATCH] = scratch + 1,
                                         [CHANGES_INPUT] = x};
    if (stray[bug])
        *stray[bug] = 2;
    if (bug == ALLOCATES)
        tn_free(tn_alloc(1));
    return TENON_OK;
}

static const tn_kernel rows[] = {
    {.op = "neg", .dtypes = TN_FLOAT32_ONLY, .prepare = neg_prepare, .run = neg_run},
    {.op = "neg", .dtypes = TN_DTYPE_BIT(TENON_FLOAT64), .run = neg_run},
    {0}};
static const tn_kernel *const families[] = {rows, NULL};
static const tn_backend backends[] = {{.name = "host", .families = families},
                                      {.name = "device", .families = families, .device = &device}};

static void run_neg(kernel_suite *suite, const tn_backend *backend, planted_bug planted) {
    bug = planted;
    suite_add_backend(suite, backend, 1);
    suite_run_case(suite, &(kernel_case){"neg", "[19]?", .later_inputs = "[5]"});
}

static void a_right_kernel_passes_and_an_idle_row_does_not(void **state) {
    (void)state;
    for (int i = 0; i < TN_COUNT_OF(backends); i++) {
        kernel_suite suite = {0};
        run_neg(&suite, &backends[i], NO_BUG);
        assert_string_equal(suite.last_failure, "");
        suite_check_coverage(&suite);
        suite_finish(&suite);
        assert_int_equal(suite.failures, 1);
        assert_non_null(strstr(suite.last_failure, "runs its row for neg"));
        assert_int_equal(open_streams, 0);
    }
}

static void each_planted_bug_is_named(void **state) {
    (void)state;
    static const char *const messages[] = {[INEXACT] = "in output 0, element",
                                           [LOSES_NAN] = "nan (",
                                           [SKIPS_THE_LAST] = "element 18",
                                           [WRITES_PAST_OUTPUT] = "past the end of an output",
                                           [WRITES_BEFORE_OUTPUT] = "before the start of an output",
                                           [WRITES_PAST_SCRATCH] = "past the end of its scratch",
                                           [TRUSTS_SCRATCH] = "nan, not",
                                           [CHANGES_INPUT] = "changed input 0",
                                           [BREAKS_IN_PLACE] = "in place of input 0",
                                           [BREAKS_ON_THREADS] = "3 threads",
                                           [NEEDS_ALIGNMENT] = "misaligned",
                                           [KEEPS_THE_FIRST_SHAPE] = "after a change of shapes",
                                           [ALLOCATES] = "allocated while running"};
    for (int i = 0; i < TN_COUNT_OF(backends); i++) {
        for (int planted = INEXACT; planted < TN_COUNT_OF(messages); planted++) {
            kernel_suite suite = {0};
            run_neg(&suite, &backends[i], (planted_bug)planted);
            suite_finish(&suite);
            if (suite.failures != 1 || !strstr(suite.last_failure, messages[planted]))
                fail_msg("expected '%s', got '%s'", messages[planted], suite.last_failure);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_right_kernel_passes_and_an_idle_row_does_not),
        cmocka_unit_test(each_planted_bug_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
