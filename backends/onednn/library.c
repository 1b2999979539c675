/* Starting oneDNN, and reading its errors. */
#include "backends/onednn/primitive.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <stdio.h>

/* oneDNN keeps the code for its last 1024 shapes, at up to 600 KB each. Plans hold what is in use,
 * so its cache only has to span the distinct layers of one model. */
enum { CACHED_PRIMITIVES = 128 };
enum { MULTIPLY_ADDS_TO_SHARE = 1 << 17 };

dnnl_engine_t dnn_engine;

tenon_status dnn_check(dnnl_status_t status, const char *action) {
    if (status == dnnl_success)
        return TENON_OK;
    return tn_fail(status == dnnl_out_of_memory ? TENON_OUT_OF_MEMORY : TENON_RUNTIME_ERROR,
                   "oneDNN cannot %s: %s", action, dnnl_status2str(status));
}

int dnn_useful_threads(const tn_launch *launch, double multiply_adds) {
    int most = multiply_adds < MULTIPLY_ADDS_TO_SHARE ? 1 : tn_parallel_most_threads();
    return launch->threads < most ? launch->threads : most;
}

/* The widest set in use, of those that matter to float32. */
static tn_isa effective_isa(const char **name) {
    static const struct {
        dnnl_cpu_isa_t bits;
        tn_isa isa;
        const char *name;
    } sets[] = {{dnnl_cpu_isa_avx512_core, TN_ISA_AVX512, "avx512"},
                {dnnl_cpu_isa_avx2, TN_ISA_AVX2, "avx2"},
                {dnnl_cpu_isa_avx, TN_ISA_BASELINE, "avx"},
                {dnnl_cpu_isa_sse41, TN_ISA_BASELINE, "sse4.1"}};
    /* Off x86 the bits mean other things. */
#if defined(__x86_64__) || defined(_M_X64)
    unsigned effective = dnnl_get_effective_cpu_isa();
#else
    unsigned effective = 0;
#endif
    for (int i = 0; i < TN_COUNT_OF(sets); i++) {
        if ((effective & sets[i].bits) == sets[i].bits) {
            *name = sets[i].name;
            return sets[i].isa;
        }
    }
    *name = "baseline";
    return TN_ISA_BASELINE;
}

bool dnn_may_use_bf16(const tn_launch *launch) {
    const char *name;
    return launch->precision == TN_BF16 && effective_isa(&name) == TN_ISA_AVX512;
}

static tenon_status limit_isa(const char **name) {
    tn_isa allowed = tn_allowed_isa();
    bool limited = allowed < tn_cpu_isa();
    if (limited)
        (void)dnnl_set_max_cpu_isa(allowed == TN_ISA_AVX2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
    if (effective_isa(name) > allowed && limited)
        return tn_unsupported("oneDNN is already using %s in this process, which TENON_MAX_ISA "
                              "forbids",
                              *name);
    return TENON_OK;
}

tenon_status dnn_start(tn_backend_facts *facts) {
    const dnnl_version_t *version = dnnl_version();
    const char *isa;
    if (version->cpu_runtime != DNNL_RUNTIME_OMP && version->cpu_runtime != DNNL_RUNTIME_SEQ)
        return tn_unsupported("this oneDNN was built for %s; tenon needs its OpenMP build",
                              dnnl_runtime2str(version->cpu_runtime));
    TN_TRY(limit_isa(&isa));
    int capacity;
    if (dnnl_get_primitive_cache_capacity(&capacity) == dnnl_success &&
        capacity > CACHED_PRIMITIVES)
        TN_TRY(dnn_check(dnnl_set_primitive_cache_capacity(CACHED_PRIMITIVES), "bound its cache"));
    if (!dnn_engine)
        TN_TRY(dnn_check(dnnl_engine_create(&dnn_engine, dnnl_cpu, 0), "open the CPU"));
    *facts = (tn_backend_facts){.library = "oneDNN", .landmark = (tn_function)dnnl_version};
    (void)snprintf(facts->version, sizeof facts->version, "%d.%d.%d", version->major,
                   version->minor, version->patch);
    (void)snprintf(facts->isa, sizeof facts->isa, "%s", isa);
    return TENON_OK;
}

/* Primitives that a plan holds live on outside the cache. */
void dnn_trim(void) {
    int capacity;
    if (dnnl_get_primitive_cache_capacity(&capacity) == dnnl_success &&
        dnnl_set_primitive_cache_capacity(0) == dnnl_success)
        (void)dnnl_set_primitive_cache_capacity(capacity);
}
