/* What a host's allocator sees: shared weights, trimming, and each allocation failing in turn. */
#include "tests/embedding/subject.h"
#include "tests/support/aligned.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct ledger {
    atomic_long live_bytes, until_failure;
} ledger;

typedef struct block_header {
    void *start;
    size_t size;
} block_header;

static ledger books;

/* A header precedes each block, so a block that went to the C library's free would be noticed. */
static void *allocate(void *user, size_t size, size_t alignment) {
    ledger *own = user;
    void *start = NULL;
    if (--own->until_failure == 0 || !allocate_aligned(&start, alignment, alignment + size))
        return NULL;
    own->live_bytes += (long)size;
    block_header *memory = (block_header *)((char *)start + alignment);
    memory[-1] = (block_header){start, size};
    return memset(memory, 0xFF, size);
}

static void release(void *user, void *memory) {
    const block_header header = ((block_header *)memory)[-1];
    ((ledger *)user)->live_bytes -= (long)header.size;
    free_aligned(header.start);
}

static void the_allocator_cannot_change_once_used(void **state) {
    (void)state;
    long before = books.live_bytes;
    tenon_tensor *tensor = float_tensor(DIMS(1000), NULL);
    assert_true(books.live_bytes - before >= 4000);
    assert_fails(tenon_set_allocator(allocate, release, NULL), TENON_INVALID_ARGUMENT, "already");
    assert_fails(tenon_set_allocator(allocate, NULL, NULL), TENON_INVALID_ARGUMENT, "is NULL");
    tenon_tensor_free(tensor);
    assert_int_equal(books.live_bytes, before);
}

static void contexts_share_the_weights(void **state) {
    enum { CONTEXTS = 8 };
    tenon_model *model = load_subject(*state, 1);
    tenon_tensor *input = subject_input(2, 2), *expected = run_once(model, input);
    tenon_context *contexts[CONTEXTS];
    for (int i = 0; i < CONTEXTS; i++) {
        long before = books.live_bytes;
        assert_true(run_gives(contexts[i] = new_context(model), input, expected));
        assert_in_range(books.live_bytes - before, 1, SUBJECT_WEIGHT_BYTES - 1);
    }
    for (int i = 0; i < CONTEXTS; i++)
        tenon_context_free(contexts[i]);
    tenon_tensor_free(input);
    tenon_tensor_free(expected);
    tenon_model_free(model);
}

static int cancel_on_request(void *requested) {
    return *(bool *)requested;
}

static void a_trimmed_context_holds_what_a_new_one_does(void **state) {
    tenon_options options = subject_options(*state, 2);
    options.placements = (const char *[]){"op:Conv=/cpu:1"};
    options.placement_count = 1;
    tenon_model *model = NULL;
    assert_ok(tenon_model_load(subject_path(), &options, &model));
    tenon_tensor *input = subject_input(8, 8), *expected = run_once(model, input), *output = NULL;
    tenon_context *context = new_context(model);
    bool cancelled = false;
    tenon_context_set_cancel_callback(context, cancel_on_request, &cancelled);
    long when_new = books.live_bytes;
    for (int round = 0; round < 3; round++) {
        assert_true(run_gives(context, input, expected));
        assert_true(books.live_bytes - when_new > (long)tn_tensor_bytes(&expected->tensor));
        assert_true(tenon_context_kernel_count(context) > 0);
        tenon_context_trim(context);
        tenon_trim();
        assert_int_equal(books.live_bytes, when_new);
        assert_int_equal(tenon_context_kernel_count(context), 0);
    }
    cancelled = true;
    assert_fails(tenon_run(context, &input, 1, &output, 1), TENON_CANCELLED, "cancelled");
    tenon_context_trim(NULL);
    tenon_context_free(context);
    tenon_tensor_free(input);
    tenon_tensor_free(expected);
    tenon_model_free(model);
}

typedef struct trial {
    tenon_options options;
    const tn_buffer *file; /* the model to load from memory, or NULL to load it by its path */
    tenon_tensor *input, *expected;
    tenon_graph *graph;
    tenon_model *model;
    tenon_context *context;
    tenon_tensor *output;
} trial;

static tenon_status free_text(tenon_status status, char **text) {
    if (status == TENON_OK)
        tenon_text_free(*text);
    return status;
}

/* Takes up where an earlier call failed. */
static tenon_status load_and_run(trial *t) {
    char *text = NULL;
    if (!t->graph)
        TN_TRY(t->file ? tenon_graph_load_memory(t->file->data, t->file->bytes, subject_folder(),
                                                 &t->graph)
                       : tenon_graph_load(subject_path(), &t->graph));
    TN_TRY(free_text(tenon_graph_describe(t->graph, TENON_FORMAT_JSON, &text), &text));
    if (!t->model)
        TN_TRY(tenon_model_compile(t->graph, &t->options, &t->model));
    if (!t->context)
        TN_TRY(tenon_context_create(t->model, &t->context));
    if (!t->output)
        TN_TRY(tenon_run(t->context, &t->input, 1, &t->output, 1));
    return free_text(tenon_model_profile(t->model, &text), &text);
}

/* False once the work ends before that allocation. */
static bool survives_failure(trial t, long allocation) {
    long live_before = books.live_bytes;
    books.until_failure = allocation;
    tenon_status status = load_and_run(&t);
    bool reached = books.until_failure <= 0;
    books.until_failure = 0;
    if (status != TENON_OK) {
        assert_fails(status, TENON_OUT_OF_MEMORY, "out of memory");
        assert_true(reached);
        assert_ok(load_and_run(&t));
    }
    if (!are_identical(t.output, t.expected))
        fail_msg("failing allocation %ld changes the result", allocation);
    tenon_tensor_free(t.output);
    tenon_context_free(t.context);
    tenon_model_free(t.model);
    tenon_graph_free(t.graph);
    if (books.live_bytes != live_before)
        fail_msg("failing allocation %ld leaks", allocation);
    return reached;
}

static void fail_each_allocation(trial t) {
    tenon_model *model = NULL;
    assert_ok(tenon_model_load(subject_path(), &t.options, &model));
    t.input = subject_input(2, 2);
    t.expected = run_once(model, t.input);
    tenon_model_free(model);
    long allocation = 1;
    while (survives_failure(t, allocation))
        allocation++;
    assert_true(allocation > 100);
    print_message("%ld allocations\n", allocation - 1);
    tenon_tensor_free(t.input);
    tenon_tensor_free(t.expected);
}

static void any_allocation_may_fail(void **state) {
    fail_each_allocation((trial){.options = subject_options(*state, 1)});
}

static void any_may_fail_from_memory_and_with_a_profile(void **state) {
    (void)state;
    char trace[TN_PATH_BYTES];
    (void)snprintf(trace, sizeof trace, "%s/trace.json", subject_folder());
    tn_buffer *file = NULL;
    assert_ok(tn_buffer_map(subject_path(), &file));
    tenon_set_log_callback(NULL, NULL);
    fail_each_allocation((trial){{sizeof(tenon_options), .device = "/cpu:0", .threads = 1,
                                  .profile = trace, .log_placement = TENON_ON},
                                 .file = file});
    tn_buffer_release(file);
    assert_int_equal(remove(trace), 0);
}

int main(void) {
    setenv("TENON_CPU_DEVICES", "2", 1);
    if (tenon_set_allocator(allocate, release, &books) != TENON_OK)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_allocator_cannot_change_once_used),
        ON_EACH_BACKEND(contexts_share_the_weights),
        ON_EACH_BACKEND(a_trimmed_context_holds_what_a_new_one_does),
        ON_EACH_BACKEND(any_allocation_may_fail),
        cmocka_unit_test(any_may_fail_from_memory_and_with_a_profile)};
    return cmocka_run_group_tests(tests, write_subject, remove_subject);
}
