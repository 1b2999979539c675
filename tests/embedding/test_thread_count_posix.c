/* The default thread count. The affinity mask is the real one, where the test sets it. Quotas are
 * staged: the linker puts this file between tenon and the system's files. */
#include "tests/embedding/subject.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STAGED_CPUS = 16 };

static const char *const *staged_files; /* each path and then its text, ending with NULL */
static bool stages_mask;

// NOLINTBEGIN(bugprone-reserved-identifier)
bool __wrap_tn_file_read_text(const char *path, char *text, size_t capacity);
int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *mask);
int __real_sched_getaffinity(pid_t process, size_t size, cpu_set_t *mask);

bool __wrap_tn_file_read_text(const char *path, char *text, size_t capacity) {
    for (const char *const *file = staged_files; file && *file; file += 2)
        if (strcmp(*file, path) == 0)
            return snprintf(text, capacity, "%s", file[1]) >= 0;
    return false;
}

int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *mask) {
    if (!stages_mask)
        return __real_sched_getaffinity(process, size, mask);
    CPU_ZERO(mask);
    for (int cpu = 0; cpu < STAGED_CPUS; cpu++)
        CPU_SET(2 * cpu, mask);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

static int default_threads(void) {
    tenon_model *model = load_subject("reference", 0);
    int threads = model->settings.threads;
    tenon_model_free(model);
    return threads;
}

static void it_follows_the_affinity_mask(void **state) {
    (void)state;
    cpu_set_t all, one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_int_equal(default_threads(), CPU_COUNT(&all));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(default_threads(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

static int threads_with(const char *const *files) {
    staged_files = files;
    stages_mask = true;
    int threads = default_threads();
    staged_files = NULL;
    stages_mask = false;
    return threads;
}
#define IN_GROUPS(...) threads_with((const char *[]){"/proc/self/cgroup", __VA_ARGS__, NULL})
#define V2(group, text) "/sys/fs/cgroup" group "/cpu.max", text "\n"
#define V1(group, quota)                                                                           \
    "/sys/fs/cgroup/cpu" group "/cpu.cfs_quota_us", quota "\n",                                    \
        "/sys/fs/cgroup/cpu" group "/cpu.cfs_period_us", "100000\n"

static void it_follows_a_quota_of_version_2(void **state) {
    (void)state;
    assert_int_equal(threads_with(NULL), STAGED_CPUS);
    assert_int_equal(IN_GROUPS("0::/\n", V2("", "max 100000")), STAGED_CPUS);
    assert_int_equal(IN_GROUPS("0::/\n", V2("", "250000 100000")), 3);
    assert_int_equal(IN_GROUPS("0::/\n", V2("", "1000 100000")), 1);
    assert_int_equal(IN_GROUPS("0::/\n", V2("", "6400000 100000")), STAGED_CPUS);
    assert_int_equal(IN_GROUPS("0::/a/b:c\n", V2("/a/b:c", "200000 50000")), 4);
    assert_int_equal(IN_GROUPS("0::/a/b\n", V2("/a/b", "800000 100000"), V2("/a", "500000 100000"),
                               V2("/other", "100000 100000")),
                     5);
}

static void it_follows_a_quota_of_version_1(void **state) {
    (void)state;
    static const char groups[] = "5:cpuset:/other\n4:cpuacct,cpu:/job/step\n1:name=systemd:/\n";
    assert_int_equal(IN_GROUPS(groups, V1("", "-1"), V1("/other", "100000")), STAGED_CPUS);
    assert_int_equal(IN_GROUPS(groups, V1("", "200000")), 2);
    assert_int_equal(IN_GROUPS(groups, V1("", "-1"), V1("/job", "600000"), V1("/job/step", "-1")),
                     6);
    assert_int_equal(IN_GROUPS("nonsense\n3:cpu\n"), STAGED_CPUS);
}

int main(void) {
    unsetenv("TENON_NUM_THREADS");
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_follows_the_affinity_mask),
                                       cmocka_unit_test(it_follows_a_quota_of_version_2),
                                       cmocka_unit_test(it_follows_a_quota_of_version_1)};
    return cmocka_run_group_tests(tests, write_subject, remove_subject);
}
