/* Eight threads on one model give, bit for bit, what one thread does. */
#include "tests/embedding/subject.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALLERS = 8, SHAPES = 4, ROUNDS = 6 };

typedef struct crowd {
    tenon_model *model;
    tenon_tensor *inputs[SHAPES], *expected[SHAPES];
    pthread_barrier_t start;
    atomic_int callers, right_runs;
} crowd;

/* Each caller takes the shapes in its own order, and some trim or ask for plans meanwhile. */
static void *call_repeatedly(void *argument) {
    crowd *all = argument;
    int own = all->callers++;
    tenon_context *context = NULL;
    pthread_barrier_wait(&all->start);
    bool usable = tenon_context_create(all->model, &context) == TENON_OK;
    for (int round = 0; usable && round < ROUNDS; round++) {
        int shape = (own + round * (own % 2 ? 1 : 3)) % SHAPES;
        all->right_runs += run_gives(context, all->inputs[shape], all->expected[shape]);
        char *plan = NULL;
        if (own == round) {
            tenon_context_trim(context);
            tenon_trim();
            usable = tenon_model_plan(all->model, TENON_FORMAT_JSON, &plan) == TENON_OK;
        }
        tenon_text_free(plan);
    }
    tenon_context_free(context);
    return NULL;
}

/* The shared model has not run before, so whatever it sets up on first use is raced for. */
static void check_crowd(const tenon_options *options) {
    crowd all = {0};
    tenon_model *alone = NULL;
    assert_ok(tenon_model_load(subject_path(), options, &alone));
    assert_ok(tenon_model_load(subject_path(), options, &all.model));
    for (int shape = 0; shape < SHAPES; shape++) {
        all.inputs[shape] = subject_input(1 + 2 * shape, 1 + shape);
        all.expected[shape] = run_once(alone, all.inputs[shape]);
    }
    pthread_t callers[CALLERS];
    pthread_barrier_init(&all.start, NULL, CALLERS);
    for (int i = 0; i < CALLERS; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, call_repeatedly, &all), 0);
    for (int i = 0; i < CALLERS; i++)
        pthread_join(callers[i], NULL);
    pthread_barrier_destroy(&all.start);
    assert_int_equal(all.right_runs, CALLERS * ROUNDS);
    for (int shape = 0; shape < SHAPES; shape++) {
        tenon_tensor_free(all.inputs[shape]);
        tenon_tensor_free(all.expected[shape]);
    }
    tenon_model_free(alone);
    tenon_model_free(all.model);
}

static void callers_that_compute_alone_agree(void **state) {
    const tenon_options options = subject_options(*state, 1);
    check_crowd(&options);
}

static void callers_with_a_pool_each_agree(void **state) {
    const tenon_options options = subject_options(*state, 2);
    check_crowd(&options);
}

static void callers_on_two_devices_with_a_profile_agree(void **state) {
    (void)state;
    tenon_options options = subject_options("reference", 2);
    options.placements = (const char *[]){"op:MatMul=/cpu:1"};
    options.placement_count = 1;
    char trace[TN_PATH_BYTES];
    (void)snprintf(trace, sizeof trace, "%s/trace.json", subject_folder());
    options.profile = trace;
    tenon_set_log_callback(NULL, NULL);
    check_crowd(&options);
    assert_int_equal(remove(trace), 0);
}

int main(void) {
    setenv("TENON_CPU_DEVICES", "2", 1);
    const struct CMUnitTest tests[] = {
        ON_EACH_BACKEND(callers_that_compute_alone_agree),
        ON_EACH_BACKEND(callers_with_a_pool_each_agree),
        cmocka_unit_test(callers_on_two_devices_with_a_profile_agree)};
    return cmocka_run_group_tests(tests, write_subject, remove_subject);
}
