/* The readers of outside data stay within it, whatever is cut off or changed. The sanitizers watch.
 */
#include "runtime/base/memory.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char report[] =
    "{\"ok\": null, \"x\": [1.5e3, {\"y\": true}], \"machine\": {\"os\": \"linux\", \"cpu\": "
    "\"\\u00e9\\n\","
    " \"CUDA_VISIBLE_DEVICES\": \"1,0,GPU-1\", \"driver_path\": \"/compat\", \"driver_cuda\": "
    "\"12.6\","
    " \"nvml\": true, \"driver_preloaded\": true, \"uvm_node\": \"ok\", \"gpus\": ["
    "{\"name\": \"A\", \"capability\": \"7.5\", \"cuda_index\": 0, \"smi_index\": 0, "
    "\"free_bytes\": 9},"
    "{\"name\": \"B\", \"capability\": \"6.1\", \"cuda_index\": 1, \"smi_index\": 1}],"
    " \"plugins\": [{\"cuda\": \"12.0\", \"code\": \"sm_60 compute_70\", \"ptx_cuda\": \"12.8\"}],"
    " \"libraries\": [{\"soname\": \"libcudnn.so.9\", \"version\": \"9.14.0\"}]}}";

static tenon_status diagnose(const char *text) {
    tenon_diagnosis *diagnosis = NULL;
    tenon_status status = tenon_diagnose(text, NULL, &diagnosis);
    if (status == TENON_OK) /* a GPU is chosen, or there is a reason */
        assert_true((strncmp(diagnosis->device, "/gpu:", 5) == 0) != (diagnosis->problem != NULL));
    else
        assert_null(diagnosis);
    tenon_diagnosis_free(diagnosis);
    return status;
}

static void a_report_cut_anywhere_is_refused(void **state) {
    (void)state;
    assert_int_equal(diagnose(report), TENON_OK);
    for (size_t length = 0; length < strlen(report); length++) {
        char *start = memcpy(calloc(length + 1, 1), report, length);
        assert_int_equal(diagnose(start), TENON_INVALID_ARGUMENT);
        free(start);
    }
}

static void a_changed_report_is_judged_or_refused(void **state) {
    (void)state;
    for (size_t at = 0; at < strlen(report); at++) {
        for (const char *letter = "\"\\9-}\xFF"; *letter; letter++) {
            char changed[sizeof report];
            memcpy(changed, report, sizeof report);
            changed[at] = *letter;
            assert_in_range(diagnose(changed), TENON_OK, TENON_INVALID_ARGUMENT);
        }
    }
}

static tn_allocator usual;

static void *allocate_until_spent(void *budget, size_t bytes) {
    return (*(int *)budget)-- == 0 ? NULL : usual.allocate(usual.user, bytes);
}

static void free_as_usual(void *budget, void *memory) {
    (void)budget;
    usual.free(usual.user, memory);
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    for (int failing = 0, budget = -1; budget < 0; failing++) {
        budget = failing;
        usual = tn_set_allocator((tn_allocator){allocate_until_spent, free_as_usual, &budget});
        tenon_status status = diagnose(report);
        tn_set_allocator(usual);
        assert_int_equal(status, budget < 0 ? TENON_OUT_OF_MEMORY : TENON_OK);
    }
}

enum {
    CODE = 64,
    ENTRY = CODE + 16,
    NAMES = ENTRY + 64,
    HEADERS = NAMES + 16,
    ELF_BYTES = HEADERS + 3 * 64
};

/* An ELF file with one cubin, for sm_86. */
static void write_library(unsigned char *file) {
    static const int fields[][2] = {
        {4, 2},
        {5, 1},
        {40, HEADERS},
        {58, 64},
        {60, 3},
        {62, 2},
        {CODE, 0x50},
        {CODE + 1, 0xED},
        {CODE + 2, 0x55},
        {CODE + 3, 0xBA},
        {CODE + 8, 64},
        {ENTRY, 2},
        {ENTRY + 4, 64},
        {ENTRY + 28, 86},
        {HEADERS + 64, 1},
        {HEADERS + 88, CODE},
        {HEADERS + 96, NAMES - CODE},
        {HEADERS + 152, NAMES},
        {HEADERS + 160, 16},
    };
    memset(file, 0, ELF_BYTES);
    memcpy(file, "\177ELF", 5);
    memcpy(file + NAMES + 1, ".nv_fatbin", 11);
    for (int i = 0; i < TN_COUNT_OF(fields); i++)
        file[fields[i][0]] = (unsigned char)fields[i][1];
}

static tenon_status scan(const unsigned char *file, size_t size, size_t *count) {
    tenon_gpu_code code[4];
    unsigned char *exact = memcpy(malloc(size), file, size);
    *count = 0;
    tenon_status status = tenon_gpu_code_scan(exact, size, code, 4, count);
    free(exact);
    return status;
}

static void a_damaged_library_is_read_safely(void **state) {
    (void)state;
    unsigned char file[ELF_BYTES];
    size_t count;
    write_library(file);
    assert_int_equal(scan(file, ELF_BYTES, &count), TENON_OK);
    assert_int_equal(count, 1);
    for (size_t at = 4; at < ELF_BYTES; at++) {
        assert_int_equal(scan(file, at, &count), TENON_IO_ERROR);
        for (int value = 0; value < 256; value += 15) {
            file[at] = (unsigned char)value;
            (void)scan(file, ELF_BYTES, &count);
            assert_in_range(count, 0, 1);
        }
        write_library(file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_cut_anywhere_is_refused),
        cmocka_unit_test(a_changed_report_is_judged_or_refused),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(a_damaged_library_is_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
