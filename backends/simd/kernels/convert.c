/* Between float32 and bytes or 16-bit floats. */
#include "backends/simd/algorithms/byte_gemm.h"
#include "backends/simd/kernels/kernels.h"
#include "ops/quantize/quantize.h"

#define HALF_DTYPES (TN_DTYPE_BIT(TENON_FLOAT16) | TN_DTYPE_BIT(TENON_BFLOAT16))

typedef struct conversion {
    void (*routine)(const void *in, size_t count, simd_byte_format format, void *out);
    simd_byte_format format;
    const tn_tensor *in, *out;
} conversion;

static void convert_share(void *argument, int64_t begin, int64_t end, int worker) {
    const conversion *job = argument;
    (void)worker;
    job->routine((const char *)job->in->data + (size_t)begin * tn_dtype_size(job->in->dtype),
                 (size_t)(end - begin), job->format,
                 (char *)job->out->data + (size_t)begin * tn_dtype_size(job->out->dtype));
}

static tenon_status convert(const tn_launch *launch, conversion job) {
    job.in = launch->call.inputs;
    job.out = launch->call.outputs;
    simd_parallel_for(launch->threads, simd_count(job.in), 1, convert_share, &job);
    return TENON_OK;
}

static const char *supports_bytes(const tn_launch *launch) {
    const tn_tensor *scale = &launch->call.inputs[TN_QUANTIZE_SCALE];
    const tn_tensor *zero = &launch->call.inputs[TN_QUANTIZE_ZERO];
    if (scale->dtype != TENON_FLOAT32 || !tn_dtype_in(zero->dtype, TN_BYTE_DTYPES))
        return "it converts between float32 and 8-bit integers only";
    return tn_element_count(scale) == 1 && tn_element_count(zero) == 1
               ? NULL
               : "it needs one scale and zero for the whole tensor";
}

static tenon_status run_bytes(tn_launch *launch) {
    const simd_narrow_routines *routines = simd_narrow_isa();
    const tn_tensor *inputs = launch->call.inputs;
    const bool narrows = inputs->dtype == TENON_FLOAT32;
    return convert(launch,
                   (conversion){.routine = narrows ? routines->quantize : routines->dequantize,
                                .format = simd_format_of(&inputs[TN_QUANTIZE_SCALE])});
}

static const char *supports_cast(const tn_launch *launch) {
    const tenon_dtype from = launch->call.inputs->dtype, to = launch->call.outputs->dtype;
    return (from == TENON_FLOAT32 ? tn_dtype_in(to, HALF_DTYPES) : to == TENON_FLOAT32)
               ? NULL
               : "it casts between float32 and the 16-bit floats only";
}

static tenon_status run_cast(tn_launch *launch) {
    const simd_narrow_routines *routines = simd_narrow_isa();
    const tenon_dtype from = launch->call.inputs->dtype, to = launch->call.outputs->dtype;
    conversion job = {0};
    if (from == TENON_FLOAT32)
        job.routine = to == TENON_FLOAT16 ? routines->to_float16 : routines->to_bfloat16;
    else
        job.routine = from == TENON_FLOAT16 ? routines->from_float16 : routines->from_bfloat16;
    return convert(launch, job);
}

/* Each worker has a cache line of the scratch for its range. */
static void measure_share(void *argument, int64_t begin, int64_t end, int worker) {
    const tn_launch *launch = argument;
    simd_narrow_isa()->widen_range(simd_input(&launch->call, 0) + begin, (size_t)(end - begin),
                                   simd_scratch(launch, (size_t)worker * SIMD_MAX_LANES));
}

static tenon_status prepare_choice(tn_launch *launch) {
    (void)simd_reserve_scratch(launch, (size_t)launch->threads * SIMD_MAX_LANES);
    return TENON_OK;
}

static tenon_status run_choice(tn_launch *launch) {
    const tn_call *call = &launch->call;
    const size_t floats = (size_t)launch->threads * SIMD_MAX_LANES;
    float *ranges = launch->scratch, range[2] = {0};
    for (size_t i = 0; i < floats; i++)
        ranges[i] = 0;
    if (simd_count(call->inputs))
        simd_parallel_for(launch->threads, simd_count(call->inputs), 1, measure_share, launch);
    simd_narrow_isa()->widen_range(ranges, floats, range);
    tn_quantization_of_range(range[0], range[1], call->outputs[0].data, call->outputs[1].data);
    return TENON_OK;
}

const tn_kernel simd_convert_kernels[] = {
    {.op = "quantize", .dtypes = TN_FLOAT32_ONLY, .supports = supports_bytes, .run = run_bytes},
    {.op = "dequantize", .dtypes = TN_BYTE_DTYPES, .supports = supports_bytes, .run = run_bytes},
    {.op = "choose_quantization", .prepare = prepare_choice, .run = run_choice},
    {.op = "cast",
     .dtypes = TN_FLOAT32_ONLY | HALF_DTYPES,
     .supports = supports_cast,
     .run = run_cast},
    {0},
};
