#include "runtime/backend/backend.h"

#include "runtime/base/cpu.h"

#include <string.h>

const tn_kernel *tn_backend_find_kernel(const tn_backend *backend, tn_launch *launch,
                                        const char **reason) {
    const tn_call *call = &launch->call;
    const char *op = call->op->name;
    tenon_dtype dtype = call->input_count ? call->inputs[0].dtype : call->outputs[0].dtype;
    *reason = "it has no kernel for this op";
    for (const tn_kernel *const *family = backend->families; *family; family++) {
        for (const tn_kernel *kernel = *family; kernel->op; kernel++) {
            if (kernel->op[0] != op[0] || strcmp(kernel->op, op) != 0)
                continue;
            launch->kernel = kernel;
            if (kernel->dtypes && !tn_dtype_in(dtype, kernel->dtypes))
                *reason = "its kernel does not take this dtype";
            else if (!kernel->supports || !(*reason = kernel->supports(launch)))
                return kernel;
        }
    }
    return launch->kernel = NULL;
}

bool tn_outputs_are_empty(const tn_call *call) {
    for (int i = 0; i < call->output_count; i++)
        if (tn_element_count(&call->outputs[i]) != 0)
            return false;
    return !(call->op->flags & TN_OP_DATA_DEPENDENT);
}

static tenon_status prepare_and_run(tn_launch *launch) {
    const tn_kernel *kernel = launch->kernel;
    if (kernel->plan_bytes)
        TN_TRY_ALLOC(launch->plan = tn_alloc_zeroed(1, kernel->plan_bytes));
    tenon_status status = kernel->prepare ? kernel->prepare(launch) : TENON_OK;
    if (status == TENON_OK && launch->scratch_bytes &&
        !(launch->scratch = tn_alloc(launch->scratch_bytes)))
        status = TENON_OUT_OF_MEMORY;
    if (status == TENON_OK)
        status = kernel->run(launch);
    if (kernel->release)
        kernel->release(launch);
    tn_free(launch->scratch);
    tn_free(launch->plan);
    launch->scratch = launch->plan = NULL;
    return status;
}

tenon_status tn_launch_once(tn_launch *launch) {
    const tn_kernel *kernel = launch->kernel;
    if (tn_outputs_are_empty(&launch->call))
        return TENON_OK;
    tenon_status status = kernel->create ? kernel->create(launch) : TENON_OK;
    if (status == TENON_OK)
        status = prepare_and_run(launch);
    if (launch->state && kernel->destroy)
        kernel->destroy(launch->state);
    launch->state = NULL;
    return status;
}

tn_precision tn_device_precision(tn_device device, tn_precision asked) {
    if (device.kind == TN_GPU)
        return asked;
    bool native = tn_allowed_isa() == TN_ISA_AVX512 && tn_cpu_has_bf16();
    return asked == TN_BF16 && native ? TN_BF16 : TN_FP32;
}
