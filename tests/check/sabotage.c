/* Breaks the kernel that SABOTAGE names as "BACKEND OP HOW". The linker routes the core's choice of
 * kernels through here, so the product needs no hook. */
#include "runtime/backend/backend.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct broken_kernel {
    tn_kernel row;
    const tn_kernel *sound;
} broken_kernel;

static broken_kernel broken[8];
static char how[16];

/* "wrong" is a small error in one element only. */
static tenon_status run_broken(tn_launch *launch) {
    if (strcmp(how, "crash") == 0)
        abort();
    if (strcmp(how, "error") == 0)
        return tn_fail(TENON_RUNTIME_ERROR, "sabotaged");
    TN_TRY(((const broken_kernel *)launch->kernel)->sound->run(launch));
    const tn_tensor *output = &launch->call.outputs[0];
    float *last = (float *)output->data + tn_element_count(output) - 1;
    *last += strcmp(how, "nan") == 0 ? NAN : 0.05F;
    return TENON_OK;
}

const tn_kernel *__real_tn_backend_find_kernel(const tn_backend *backend, tn_launch *launch,
                                               const char **reason);
const tn_kernel *__wrap_tn_backend_find_kernel(const tn_backend *backend, tn_launch *launch,
                                               const char **reason);

const tn_kernel *__wrap_tn_backend_find_kernel(const tn_backend *backend, tn_launch *launch,
                                               const char **reason) {
    const tn_kernel *sound = __real_tn_backend_find_kernel(backend, launch, reason);
    const char *order = getenv("SABOTAGE");
    char name[32], op[32];
    if (!sound || !order || sscanf(order, "%31s %31s %15s", name, op, how) != 3 ||
        strcmp(name, backend->name) != 0 || strcmp(op, sound->op) != 0)
        return sound;
    if (strcmp(how, "decline") == 0) {
        *reason = "sabotaged";
        return launch->kernel = NULL;
    }
    broken_kernel *slot = broken;
    while (slot < broken + TN_COUNT_OF(broken) - 1 && slot->sound && slot->sound != sound)
        slot++;
    *slot = (broken_kernel){*sound, sound};
    slot->row.run = run_broken;
    return launch->kernel = &slot->row;
}
