/* The threads that a run leaves behind: they sleep, and a fork does not wait for them. */
#include "tests/embedding/subject.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct used_context {
    tenon_options options;
    tenon_context *context;
    tenon_tensor *input, *expected;
    bool runs_first, child_was_right;
} used_context;

/* Two devices of two threads each, so there are both queues' threads and pools. */
static used_context run_on_four_threads(const char *backend) {
    static const char *const placement = "op:Conv=/cpu:1";
    used_context used = {.options = subject_options(backend, 4)};
    used.options.placements = &placement;
    used.options.placement_count = 1;
    tenon_model *model = NULL;
    assert_ok(tenon_model_load(subject_path(), &used.options, &model));
    used.context = new_context(model);
    used.input = subject_input(12, 12);
    assert_ok(tenon_run(used.context, &used.input, 1, &used.expected, 1));
    tenon_model_free(model);
    return used;
}

static void free_used(const used_context *used) {
    tenon_context_free(used->context);
    tenon_tensor_free(used->input);
    tenon_tensor_free(used->expected);
}

static void count_entry(void *count, const char *path, const char *name) {
    (void)path;
    (void)name;
    ++*(int *)count;
}

/* A thread that spins would use the CPU, and one that polls would be switched to. */
static bool stays_quiet_for_a_while(void) {
    enum { MICROSECONDS = 200000, OWN_SWITCHES = 2 };
    struct rusage before, after;
    clock_t start = clock();
    getrusage(RUSAGE_SELF, &before);
    usleep(MICROSECONDS);
    getrusage(RUSAGE_SELF, &after);
    return clock() - start < CLOCKS_PER_SEC / 1000 &&
           after.ru_nvcsw - before.ru_nvcsw <= OWN_SWITCHES;
}

static void an_idle_runtime_uses_no_cpu(void **state) {
    enum { MOST_TRIES = 50 };
    used_context used = run_on_four_threads(*state);
    int threads = 0, tries = 0;
    tn_folder_list("/proc/self/task", "", count_entry, &threads);
    assert_true(threads > 1);
    while (tries < MOST_TRIES && !stays_quiet_for_a_while())
        tries++;
    assert_true(tries < MOST_TRIES);
    free_used(&used);
}

static bool goes_on_as_a_child(const used_context *used) {
    enum { SECONDS_BEFORE_GIVING_UP = 120 };
    alarm(SECONDS_BEFORE_GIVING_UP);
    tenon_model *model = NULL;
    tenon_context *context = NULL;
    bool right = run_gives(used->context, used->input, used->expected) &&
                 tenon_model_load(subject_path(), &used->options, &model) == TENON_OK &&
                 tenon_context_create(model, &context) == TENON_OK &&
                 run_gives(context, used->input, used->expected);
    tenon_context_free(context);
    tenon_model_free(model);
    tenon_trim();
    free_used(used);
    return right;
}

static void *fork_and_wait(void *argument) {
    used_context *used = argument;
    bool ran = !used->runs_first || run_gives(used->context, used->input, used->expected);
    pid_t child = fork();
    if (child == 0)
        _exit(!goes_on_as_a_child(used));
    int outcome = -1;
    used->child_was_right = waitpid(child, &outcome, 0) == child && outcome == 0 && ran;
    return NULL;
}

static void any_thread_may_fork(void **state) {
    used_context used = run_on_four_threads(*state);
    for (int runs_first = 0; runs_first < 2; runs_first++) {
        pthread_t other;
        used.runs_first = runs_first;
        assert_int_equal(pthread_create(&other, NULL, fork_and_wait, &used), 0);
        pthread_join(other, NULL);
        assert_true(used.child_was_right);
    }
    fork_and_wait(&used);
    assert_true(used.child_was_right);
    assert_true(run_gives(used.context, used.input, used.expected));
    free_used(&used);
}

int main(void) {
    setenv("TENON_CPU_DEVICES", "2", 1);
    const struct CMUnitTest tests[] = {ON_EACH_BACKEND(an_idle_runtime_uses_no_cpu),
                                       ON_EACH_BACKEND(any_thread_may_fork)};
    return cmocka_run_group_tests(tests, write_subject, remove_subject);
}
