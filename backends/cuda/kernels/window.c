/* Convolutions and pools. */
#include "backends/cuda/convolution.h"
#include "backends/cuda/kernels/kernels.h"

#include <string.h>

static cuda_window window_job(const tn_call *call, const tn_window *window, float *result) {
    cuda_window job = {.count = tn_element_count(&window->result),
                       .in_channels = window->in_channels,
                       .out_channels = window->out_channels,
                       .groups = window->groups,
                       .x = call->inputs->data,
                       .result = result};
    memcpy(job.in, window->in, sizeof job.in);
    memcpy(job.out, window->out, sizeof job.out);
    memcpy(job.kernel, window->kernel, sizeof job.kernel);
    memcpy(job.stride, window->stride, sizeof job.stride);
    memcpy(job.dilation, window->dilation, sizeof job.dilation);
    memcpy(job.pad_begin, window->pad_begin, sizeof job.pad_begin);
    memcpy(job.pad_end, window->pad_end, sizeof job.pad_end);
    return job;
}

static tenon_status run_pool(tn_launch *launch) {
    const tn_call *call = &launch->call;
    tn_window window = tn_pool_measure(call);
    cuda_window job = window_job(call, &window, call->outputs->data);
    job.average = launch->kernel->variant;
    job.count_padding = job.average && call->attrs[TN_AVERAGE_POOL_COUNT_INCLUDE_PAD].i;
    return CUDA_LAUNCH(pool, launch->stream, &job);
}

static bool is_depthwise(const tn_window *window) {
    return window->groups > 1 && window->groups == window->in_channels;
}

static const char *own_algorithm(const tn_window *window) {
    return is_depthwise(window) ? "depthwise" : "direct";
}

/* A depthwise convolution is bound by memory, so doing its ending in the same pass counts for more
 * than cuDNN's tiling. */
static tenon_status prepare_conv(tn_launch *launch) {
    cuda_convolution *convolution = launch->plan;
    tn_window window = tn_conv_measure(&launch->call);
    if (!is_depthwise(&window))
        TN_TRY(cuda_convolution_prepare(convolution, launch->stream, &window, launch->precision));
    launch->algorithm = convolution->plan ? "cudnn" : own_algorithm(&window);
    launch->scratch_bytes =
        cuda_spare_product_bytes(&launch->call, &window.result) + convolution->workspace_bytes;
    return TENON_OK;
}

static tenon_status convolve_directly(tn_launch *launch, const tn_window *window) {
    const tn_call *call = &launch->call;
    const tn_tensor *addend = tn_optional_input(call, TN_PRODUCT_ADDEND);
    tn_activation activation = tn_call_activation(call);
    cuda_window job = window_job(call, window, window->result.data);
    job.weight = call->inputs[TN_PRODUCT_WEIGHT].data;
    job.bias = cuda_floats(call, TN_PRODUCT_BIAS);
    job.activation = addend ? CUDA_SAME : (cuda_function)activation.kind;
    job.alpha = activation.alpha;
    job.beta = activation.beta;
    launch->algorithm = own_algorithm(window);
    TN_TRY(CUDA_LAUNCH(convolve, launch->stream, &job));
    return addend ? cuda_end_product(launch, &window->result, NULL, addend) : TENON_OK;
}

static tenon_status run_conv(tn_launch *launch) {
    const tn_call *call = &launch->call;
    cuda_convolution *convolution = launch->plan;
    tn_window window = tn_conv_measure(call);
    size_t spare = cuda_spare_product_bytes(call, &window.result);
    window.result.data = spare ? launch->scratch : call->outputs->data;
    void *pointers[] = {call->inputs[TN_PRODUCT_X].data, call->inputs[TN_PRODUCT_WEIGHT].data,
                        window.result.data,
                        convolution->workspace_bytes ? cuda_scratch_at(launch, spare) : NULL};
    if (!convolution->plan || !cuda_suits_vectors(pointers[0]) ||
        !cuda_suits_vectors(pointers[1]) || !cuda_suits_vectors(pointers[2]))
        return convolve_directly(launch, &window);
    tenon_status status = cuda_convolution_run(convolution, launch->stream, pointers);
    if (status == TENON_UNSUPPORTED)
        return convolve_directly(launch, &window);
    TN_TRY(status);
    const tn_tensor *bias = tn_optional_input(call, TN_PRODUCT_BIAS);
    tn_tensor spread = bias ? cuda_per_channel(*bias, window.result.rank) : (tn_tensor){0};
    return cuda_end_product(launch, &window.result, bias ? &spread : NULL,
                            tn_optional_input(call, TN_PRODUCT_ADDEND));
}

static void release_conv(void *plan) {
    cuda_convolution_release(plan);
}

const cuda_stages cuda_pool_stages = {.run = run_pool};
const cuda_stages cuda_conv_stages = {run_conv, sizeof(cuda_convolution), prepare_conv,
                                      release_conv};
