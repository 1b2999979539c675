#include "runtime/plan/arena.h"
#include "tests/runtime/checks.h"

static void a_chain_needs_two_blocks(void **state) {
    (void)state;
    tn_block blocks[10];
    size_t bytes;
    for (int i = 0; i < 10; i++)
        blocks[i] = (tn_block){.bytes = 1000, .first = i, .last = i + 1};
    assert_ok(tn_plan_arena(blocks, 10, 64, &bytes));
    assert_int_equal(bytes, 2 * 1024);
}

static void freed_neighbours_merge_and_the_top_grows(void **state) {
    (void)state;
    tn_block blocks[] = {{64, 0, 0, 0}, {64, 0, 0, 0}, {64, 0, 0, 0}, {256, 1, 1, 0}};
    size_t bytes;
    assert_ok(tn_plan_arena(blocks, 4, 64, &bytes));
    assert_int_equal(bytes, 256);
}

static uint32_t next_random(uint32_t *seed) {
    return (*seed = *seed * 1664525U + 1013904223U) >> 12;
}

static void blocks_alive_together_never_overlap(void **state) {
    (void)state;
    enum { COUNT = 120 };
    for (uint32_t trial = 0; trial < 200; trial++) {
        tn_block blocks[COUNT];
        uint32_t seed = trial;
        size_t bytes;
        for (int i = 0, step = 0; i < COUNT; i++, step += (int)(next_random(&seed) % 2))
            blocks[i] = (tn_block){.bytes = next_random(&seed) % (1U << (i % 14)),
                                   .first = step,
                                   .last = step + (int)(next_random(&seed) % 9)};
        assert_ok(tn_plan_arena(blocks, COUNT, 256, &bytes));
        for (const tn_block *a = blocks; a < blocks + COUNT; a++) {
            assert_true(a->offset % 256 == 0 && a->offset + a->bytes <= bytes);
            for (const tn_block *b = a + 1; b < blocks + COUNT && b->first <= a->last; b++)
                assert_true(a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_chain_needs_two_blocks),
                                       cmocka_unit_test(freed_neighbours_merge_and_the_top_grows),
                                       cmocka_unit_test(blocks_alive_together_never_overlap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
