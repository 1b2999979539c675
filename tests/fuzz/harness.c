#include "tests/fuzz/harness.h"

#include "runtime/base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
void __asan_poison_memory_region(const volatile void *memory, size_t bytes);
void *__real_tn_pool_alloc(tn_pool *pool, size_t count, size_t size);
void *__wrap_tn_pool_alloc(tn_pool *pool, size_t count, size_t size);
void *__wrap_tn_pool_copy(tn_pool *pool, const void *items, size_t count, size_t size);
time_t __wrap_time(time_t *now);
int __wrap_tn_process_id(void);

const char two_gpus[] =
    "{\"os\": \"linux\", \"driver_path\": \"/lib/libcuda.so.1\", \"driver_cuda\": \"13.0\","
    " \"control_node\": \"ok\", \"uvm_node\": \"ok\","
    " \"gpus\": [{\"name\": \"A\", \"capability\": \"8.0\", \"cuda_index\": 0},"
    "          {\"name\": \"B\", \"capability\": \"9.0\", \"cuda_index\": 1}],"
    " \"plugins\": [{\"cuda\": \"13.0\", \"code\": \"sm_80 sm_90\"}],"
    " \"libraries\": [{\"soname\": \"libcudart.so.13\", \"path\": \"/a\", \"version\": \"13.0\"},"
    "               {\"soname\": \"libcublas.so.13\", \"path\": \"/b\", \"version\": \"13.1.0\"},"
    "               {\"soname\": \"libcudnn.so.9\", \"path\": \"/c\", \"version\": \"9.19.0\"}]}";

void report_broken(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: expected %s. The last error: %s\n", file, line, condition,
                  tenon_last_error());
    abort();
}

bool accepted(tenon_status status) {
    EXPECT(status != TENON_RUNTIME_ERROR);
    EXPECT(status == TENON_OK || *tenon_last_error());
    return status == TENON_OK;
}

char *as_text(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    EXPECT(text);
    return memcpy(text, data, size);
}

static size_t largest_block = SIZE_MAX, most_bytes = SIZE_MAX;
static _Atomic size_t bytes_in_use;

void limit_memory(size_t block, size_t total) {
    largest_block = block;
    most_bytes = total;
}

static void *allocate_within_limits(void *user, size_t bytes, size_t alignment) {
    (void)user;
    void *memory = NULL;
    if (bytes > largest_block || bytes_in_use + bytes > most_bytes ||
        posix_memalign(&memory, alignment, bytes) != 0)
        return NULL;
    bytes_in_use += malloc_usable_size(memory);
    return memory;
}

static void free_within_limits(void *user, void *memory) {
    (void)user;
    bytes_in_use -= malloc_usable_size(memory);
    free(memory);
}

/* A pool's items lie side by side, so AddressSanitizer sees an overrun only if they have a gap. */
void *__wrap_tn_pool_alloc(tn_pool *pool, size_t count, size_t size) {
    enum { GAP = 32 };
    if (size && count > TN_MAX_BYTES / size)
        return __real_tn_pool_alloc(pool, count, size);
    char *memory = __real_tn_pool_alloc(pool, count * size + GAP, 1);
    if (memory)
        __asan_poison_memory_region(memory + count * size, GAP);
    return memory;
}

void *__wrap_tn_pool_copy(tn_pool *pool, const void *items, size_t count, size_t size) {
    void *copy = __wrap_tn_pool_alloc(pool, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

/* With these, and fixed addresses, a random op without a seed draws the same in every process. */
time_t __wrap_time(time_t *now) {
    return now ? *now = 0 : 0;
}

int __wrap_tn_process_id(void) {
    return 1;
}

static void read_message(void *user, tenon_log_level level, const char *message) {
    (void)user, (void)level;
    EXPECT(strlen(message) > 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    EXPECT(tenon_set_allocator(allocate_within_limits, free_within_limits, NULL) == TENON_OK);
    tenon_set_log_callback(read_message, NULL);
    tenon_diagnosis *diagnosis;
    EXPECT(tenon_diagnose(two_gpus, "/gpu:1", &diagnosis) == TENON_OK && !diagnosis->problem);
    tenon_diagnosis_free(diagnosis);
    return setenv("TENON_CPU_DEVICES", "2", 0);
}

void write_plan(const tenon_model *model, unsigned choice) {
    char *text = NULL;
    if (accepted(tenon_model_plan(model, (tenon_format)(choice % (TENON_FORMAT_HTML + 1)), &text)))
        EXPECT(strlen(text) > 0);
    tenon_text_free(text);
}

static tenon_graph *build_network(void) {
    tenon_graph *graph;
    tenon_value x, weight, hidden, y;
    EXPECT(!tenon_graph_create(&graph));
    EXPECT(!tenon_graph_add_input(graph, "x", TENON_FLOAT32, 2, (int64_t[]){TENON_DYNAMIC, 4}, &x));
    EXPECT(!tenon_fill_constant(graph, TENON_FLOAT32, 2, (int64_t[]){4, 4}, 0.5, &weight));
    EXPECT(!tenon_fc(graph, x, weight, TENON_NO_VALUE, 1, "relu", &hidden));
    EXPECT(!tenon_graph_set_name(graph, hidden, "encoder/layer_0/dense"));
    EXPECT(!tenon_reduce_sum(graph, hidden, (int64_t[]){1}, 1, 0, &y));
    EXPECT(!tenon_graph_add_output(graph, "y", y));
    return graph;
}

void plan_network(const tenon_options *options) {
    static tenon_graph *graph;
    if (!graph)
        graph = build_network();
    tenon_model *model = NULL;
    if (accepted(tenon_model_compile(graph, options, &model))) {
        write_plan(model, TENON_FORMAT_TEXT);
        write_plan(model, TENON_FORMAT_JSON);
    }
    tenon_model_free(model);
}
