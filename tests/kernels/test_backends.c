/* Every kernel row of every CPU backend, against `reference`. */
#include "api/tables.h"
#include "tests/kernels/suite.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static void every_row_runs_and_agrees_with_reference(void **state) {
    (void)state;
    kernel_suite suite = {.report = stderr};
    suite_add_cpu_backends(&suite);
    suite_run_all(&suite);
    suite_check_coverage(&suite);
    suite_finish(&suite);
    assert_int_equal(suite.failures, 0);
    assert_true(suite.exercised_count > 0);
}

static bool is_listed(const char *const *ops, const char *op) {
    while (*ops && strcmp(*ops, op) != 0)
        ops++;
    return *ops != NULL;
}

static bool has_row(const tn_backend *backend, const char *op) {
    for (const tn_kernel *const *family = backend->families; *family; family++)
        for (const tn_kernel *kernel = *family; kernel->op; kernel++)
            if (strcmp(kernel->op, op) == 0)
                return true;
    return false;
}

static void a_plugin_has_rows_for_just_the_ops_listed_for_it(void **state) {
    (void)state;
    for (int i = 0; i < tn_builtin_backends.cpu_count; i++) {
        tn_backend_slot *slot = &tn_builtin_backends.cpu[i];
        if (slot->built_in || !tn_backend_slot_open(slot))
            continue;
        for (const char *const *op = slot->ops; *op; op++)
            if (!has_row(slot->backend, *op))
                fail_msg("api/tables.c lists %s for %s, which has no row for it", *op, slot->name);
        for (const tn_kernel *const *family = slot->backend->families; *family; family++)
            for (const tn_kernel *kernel = *family; kernel->op; kernel++)
                if (!is_listed(slot->ops, kernel->op))
                    fail_msg("api/tables.c does not list %s for %s", kernel->op, slot->name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_runs_and_agrees_with_reference),
        cmocka_unit_test(a_plugin_has_rows_for_just_the_ops_listed_for_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
