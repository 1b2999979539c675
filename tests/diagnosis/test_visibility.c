/* The expectations are NVIDIA's documented rules and PyTorch's imitation of the driver. */
#include "diagnosis/visibility.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

static const char *const uuids[] = {"GPU-8932f937-d72c", "GPU-e4a1c2d3-0001", "GPU-e4a1c2d3-0002",
                                    "GPU-1b7c55aa-9f00"};

static const struct {
    const char *value;
    int gpu_count;
    const char *visible; /* a digit per GPU, or M for a MIG instance */
    tn_list_end end;
    const char *cut_entry;
} rows[] = {
    {NULL, 4, "0123", TN_LIST_COMPLETE, ""},
    {"", 4, "", TN_LIST_COMPLETE, ""},
    {"-1", 4, "", TN_LIST_NEGATIVE, ""},
    {"2,1", 4, "21", TN_LIST_COMPLETE, ""},
    {"0,", 4, "0", TN_LIST_COMPLETE, ""},
    {"0,2,-1,1", 4, "02", TN_LIST_NEGATIVE, ""},
    {"1,5,0", 2, "1", TN_LIST_PAST_LAST, ""},
    {"1", 1, "", TN_LIST_PAST_LAST, ""},
    {"99999999999999999999", 4, "", TN_LIST_PAST_LAST, ""},
    {"0,1,2,1", 4, "", TN_LIST_DUPLICATE, ""},
    {"2, +3, -0", 4, "230", TN_LIST_COMPLETE, ""},
    {"1gpu2,2ampere", 4, "12", TN_LIST_COMPLETE, "1gpu2"},
    {"0 1", 4, "0", TN_LIST_COMPLETE, "0 1"},
    {"0;1", 4, "0", TN_LIST_COMPLETE, "0;1"},
    {"0-3", 4, "0", TN_LIST_COMPLETE, "0-3"},
    {"0,,1", 4, "0", TN_LIST_NOT_A_DEVICE, ""},
    {"all", 4, "", TN_LIST_NOT_A_DEVICE, ""},
    {"none", 4, "", TN_LIST_NOT_A_DEVICE, ""},
    {"NoDevFiles", 4, "", TN_LIST_NOT_A_DEVICE, ""},
    {"\"0\"", 4, "", TN_LIST_NOT_A_DEVICE, ""},
    {"GPU-8932f937", 4, "0", TN_LIST_COMPLETE, ""},
    {"GPU-1b,GPU-e4a1c2d3-0002", 4, "32", TN_LIST_COMPLETE, ""},
    {"GPU-1b,GPU-ff,GPU-89", 4, "3", TN_LIST_UNKNOWN_UUID, ""},
    {"GPU-1b,GPU-e4,GPU-89", 4, "3", TN_LIST_AMBIGUOUS_UUID, ""},
    {"GPU-89,GPU-8932", 4, "", TN_LIST_DUPLICATE, ""},
    {"GPU-89,2", 4, "0", TN_LIST_MIXED, ""},
    {"2,GPU-89", 4, "2", TN_LIST_MIXED, ""},
    {"MIG-c7384736-a75d", 4, "M", TN_LIST_COMPLETE, ""},
    {"MIG-GPU-8932f937-d72c/1/0", 4, "M", TN_LIST_COMPLETE, ""},
};

static void every_row_gives_its_gpus(void **state) {
    (void)state;
    for (int row = 0; row < TN_COUNT_OF(rows); row++) {
        tn_visibility list = tn_read_visible_devices(rows[row].value, uuids, rows[row].gpu_count);
        char visible[TN_MAX_GPUS + 1] = "";
        for (int i = 0; i < list.count; i++)
            visible[i] = (char)(list.gpus[i] == TN_MIG_INSTANCE ? 'M' : '0' + list.gpus[i]);
        if (strcmp(visible, rows[row].visible) != 0 || list.end != rows[row].end)
            fail_msg("row %d gives '%s' and ends with %d", row, visible, list.end);
        assert_string_equal(list.cut_entry, rows[row].cut_entry);
    }
}

static void an_endless_list_is_cut(void **state) {
    (void)state;
    char value[6 * 200 + 1] = "";
    for (size_t i = 0; i < 200; i++)
        memcpy(value + 6 * i, "MIG-a,", 7);
    assert_int_equal(tn_read_visible_devices(value, uuids, 4).count, TN_MAX_GPUS);
}

static void the_order_has_two_spellings(void **state) {
    (void)state;
    assert_int_equal(tn_read_device_order(&(tn_variable){false, ""}), TN_FASTEST_FIRST);
    assert_int_equal(tn_read_device_order(&(tn_variable){true, "FASTEST_FIRST"}), TN_FASTEST_FIRST);
    assert_int_equal(tn_read_device_order(&(tn_variable){true, "PCI_BUS_ID"}), TN_PCI_BUS_ID);
    assert_int_equal(tn_read_device_order(&(tn_variable){true, "pci_bus_id"}), TN_INVALID_ORDER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_gives_its_gpus),
        cmocka_unit_test(an_endless_list_is_cut),
        cmocka_unit_test(the_order_has_two_spellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
