/* What the host has set stays as it is, and does not change a result. */
#include "tests/embedding/subject.h"

#include <fenv.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

enum { THREADS = 2, SIDE = 12 };

typedef struct host_settings {
    struct {
        void (*handler)(int);
        int flags, blocked;
    } signals[NSIG];
    cpu_set_t cpus;
    char locale[256];
    locale_t thread_locale;
    int threads, dynamic, levels, chunk;
    omp_sched_t schedule;
} host_settings;

static void read_settings(host_settings *settings) {
    memset(settings, 0, sizeof *settings);
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        (void)sigaction(number, NULL, &action);
        settings->signals[number].handler = action.sa_handler;
        settings->signals[number].flags = action.sa_flags;
        settings->signals[number].blocked = sigismember(&blocked, number);
    }
    sched_getaffinity(0, sizeof settings->cpus, &settings->cpus);
    strncpy(settings->locale, setlocale(LC_ALL, NULL), sizeof settings->locale - 1);
    settings->thread_locale = uselocale(NULL);
    settings->threads = omp_get_max_threads();
    settings->dynamic = omp_get_dynamic();
    settings->levels = omp_get_max_active_levels();
    omp_get_schedule(&settings->schedule, &settings->chunk);
}

static void ignore(int number) {
    (void)number;
}

/* It asserts nothing, as cmocka is not made for traps. NULL on failure. */
static tenon_tensor *load_and_run(const tenon_options *options, tenon_tensor *input) {
    tenon_model *model = NULL;
    tenon_context *context = NULL;
    tenon_tensor *output = NULL;
    char *plan = NULL;
    (void)(tenon_model_load(subject_path(), options, &model) ||
           tenon_model_plan(model, TENON_FORMAT_HTML, &plan) ||
           tenon_context_create(model, &context) || tenon_run(context, &input, 1, &output, 1));
    tenon_text_free(plan);
    tenon_context_free(context);
    tenon_model_free(model);
    return output;
}

/* These come first, so each also covers the loading of its backend's library. */
static void signals_locale_and_openmp_stay(void **state) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
    (void)signal(SIGINT, ignore);
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    omp_set_num_threads(5);
    omp_set_dynamic(1);
    omp_set_max_active_levels(3);
    omp_set_schedule(omp_sched_guided, 7);
    host_settings before, after;
    read_settings(&before);

    tenon_options options = subject_options(*state, THREADS);
    tenon_tensor *input = subject_input(SIDE, SIDE), *output = load_and_run(&options, input);
    tenon_trim();
    read_settings(&after);
    omp_set_dynamic(0);
    omp_set_max_active_levels(1);
    assert_non_null(output);
    assert_memory_equal(&before, &after, sizeof before);
    tenon_tensor_free(input);
    tenon_tensor_free(output);
}

static bool keeps_subnormals(void) {
    volatile float least_normal = FLT_MIN, half = least_normal / 2;
    return half * 2 == least_normal;
}

static bool rounds_up(void) {
    volatile float one = 1, sum = one + FLT_EPSILON / 4;
    return sum > one;
}

static void odd_floating_point_settings_stay_and_change_no_result(void **state) {
    tenon_options options = subject_options(*state, THREADS);
    tenon_tensor *input = subject_input(SIDE, SIDE), *expected = load_and_run(&options, input);
    omp_pause_resource_all(omp_pause_soft);

    fesetround(FE_UPWARD);
    (void)tn_exchange_float_mode(TN_FLUSH_SUBNORMALS);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    int traps = fegetexcept();
    tenon_tensor *output = load_and_run(&options, input);
    int flags = fetestexcept(FE_ALL_EXCEPT), traps_after = fedisableexcept(FE_ALL_EXCEPT);
    bool rounded_up = rounds_up();
    unsigned flushing = tn_exchange_float_mode(0);
    fesetenv(FE_DFL_ENV);

    assert_int_equal(flags, 0);
    assert_int_equal(traps_after, traps < 0 ? traps_after : traps);
    assert_true(rounded_up);
    assert_int_equal(flushing, TN_FLUSH_SUBNORMALS);
    assert_true(output && expected && are_identical(output, expected));
    tenon_tensor_free(input);
    tenon_tensor_free(output);
    tenon_tensor_free(expected);
}

typedef struct first_run {
    tenon_context *context;
    tenon_tensor *input, *output;
    int standard_threads;
} first_run;

static void run_and_inspect_the_pool(void *argument) {
    first_run *run = argument;
    int standard = 0;
    (void)tenon_run(run->context, &run->input, 1, &run->output, 1);
#pragma omp parallel num_threads(THREADS) reduction(+ : standard)
    standard += keeps_subnormals();
    run->standard_threads = standard;
}

/* A new thread has no pool, so its pool starts inside the fc, which flushes subnormals. */
static void the_pool_is_left_in_the_standard_settings(void **state) {
    enum { SIZE = 256 };
    tenon_options options = subject_options(*state, THREADS);
    tenon_graph *graph = new_graph();
    tenon_model *model = NULL;
    tenon_value x = float_input(graph, "x", DIMS(SIZE, SIZE)), y;
    tenon_value weight = float_constant(graph, DIMS(SIZE, SIZE), NULL);
    assert_ok(tenon_fc(graph, x, weight, TENON_NO_VALUE, 1, NULL, &y));
    assert_ok(tenon_graph_add_output(graph, "y", y));
    assert_ok(tenon_model_compile(graph, &options, &model));
    first_run run = {new_context(model), .input = float_tensor(DIMS(SIZE, SIZE), NULL)};
    tn_thread *thread = NULL;
    assert_ok(tn_thread_start(run_and_inspect_the_pool, &run, &thread));
    tn_thread_join(thread);
    assert_non_null(run.output);
    assert_int_equal(run.standard_threads, THREADS);
    tenon_tensor_free(run.input);
    tenon_tensor_free(run.output);
    tenon_context_free(run.context);
    tenon_model_free(model);
    tenon_graph_free(graph);
}

/* Other thread counts add in other orders, which moves a few of float32's last bits. */
static void assert_close_and_free(tenon_tensor *output, const tenon_tensor *expected) {
    assert_non_null(output);
    assert_true(tn_same_shape(&output->tensor, &expected->tensor));
    const float *got = tenon_tensor_data(output), *wanted = tenon_tensor_data(expected);
    for (int64_t i = 0; i < tenon_tensor_element_count(expected); i++)
        assert_true(fabsf(got[i] - wanted[i]) < 1e-5F);
    tenon_tensor_free(output);
}

/* A plan that was made for many threads gets fewer: under omp_set_dynamic, and inside a region. */
static void openmp_may_grant_fewer_threads_than_asked_for(void **state) {
    tenon_model *model = load_subject(*state, 2 * omp_get_num_procs());
    tenon_options options = subject_options("reference", 1);
    tenon_tensor *input = subject_input(SIDE, SIDE), *expected = load_and_run(&options, input);
    tenon_tensor *other_input = subject_input(SIDE, SIDE), *outputs[2] = {NULL};
    memset(tenon_tensor_data(other_input), 0, tn_tensor_bytes(&other_input->tensor));
    tenon_context *context = new_context(model);
    for (int nested = 0; nested < 2; nested++) {
        tenon_tensor *stale = NULL;
        assert_ok(tenon_run(context, &other_input, 1, &stale, 1));
        tenon_tensor_free(stale);
        omp_set_dynamic(!nested);
        if (nested) {
#pragma omp parallel num_threads(2)
#pragma omp single
            (void)tenon_run(context, &input, 1, &outputs[nested], 1);
        } else {
            (void)tenon_run(context, &input, 1, &outputs[nested], 1);
        }
        omp_set_dynamic(0);
        assert_close_and_free(outputs[nested], expected);
    }
    tenon_context_free(context);
    tenon_model_free(model);
    tenon_tensor_free(input);
    tenon_tensor_free(other_input);
    tenon_tensor_free(expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_EACH_BACKEND(signals_locale_and_openmp_stay),
        ON_EACH_BACKEND(odd_floating_point_settings_stay_and_change_no_result),
        ON_EACH_BACKEND(the_pool_is_left_in_the_standard_settings),
        ON_EACH_BACKEND(openmp_may_grant_fewer_threads_than_asked_for)};
    return cmocka_run_group_tests(tests, write_subject, remove_subject);
}
