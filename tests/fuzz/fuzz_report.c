/* A saved report of `run_check --json`, through the diagnosis and through planning for its GPUs. */
#include "tests/fuzz/harness.h"

#include <stdlib.h>
#include <string.h>

static bool diagnose(const char *report, const char *device) {
    tenon_diagnosis *diagnosis = NULL, *again = NULL;
    if (!accepted(tenon_diagnose(report, device, &diagnosis)))
        return false;
    EXPECT((strncmp(diagnosis->device, "/gpu:", 5) == 0) != (diagnosis->problem != NULL));
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        EXPECT(strlen(diagnosis->findings[i]->cause) > 0 && diagnosis->findings[i]->fix);
    /* The facts that tenon writes are facts that it can read. */
    EXPECT(tenon_diagnose(diagnosis->facts, device, &again) == TENON_OK);
    tenon_diagnosis_free(again);
    tenon_diagnosis_free(diagnosis);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *report = as_text(data, size);
    if (diagnose(report, NULL) && diagnose(report, "/gpu:1"))
        plan_network(&(tenon_options){.size = sizeof(tenon_options),
                                      .placements = (const char *[]){"op:reduce*=/gpu:1"},
                                      .placement_count = 1,
                                      .threads = 1,
                                      .machine = report});
    free(report);
    return 0;
}
