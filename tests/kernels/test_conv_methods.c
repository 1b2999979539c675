/* simd's choice between its methods of convolution. */
#include "backends/simd/algorithms/convolution.h"

#include <setjmp.h>

#include <cmocka.h>

static const char *method_for(size_t images, size_t height, size_t width, size_t in_channels,
                              size_t out_channels) {
    const simd_conv_shape shape = {.images = images,
                                   .y = {.output = height, .kernel = 3, .stride = 1, .dilation = 1},
                                   .x = {.output = width, .kernel = 3, .stride = 1, .dilation = 1},
                                   .in_channels = in_channels,
                                   .out_channels = out_channels,
                                   .groups = 1};
    return simd_choose_conv_method(&shape)->name;
}

/* These are shapes from cases_blocked.c. If the choice moves, a method loses its test. */
static void the_suite_reaches_every_winograd_tile(void **state) {
    (void)state;
    if (!simd_isa())
        skip();
    assert_string_equal(method_for(2, 23, 26, 19, 70), "winograd 4x4");
    assert_string_equal(method_for(1, 2, 191, 33, 37), "winograd 2x4");
    assert_string_equal(method_for(45, 2, 2, 50, 52), "winograd 2x2");
}

static void tiny_images_and_few_channels_are_convolved_directly(void **state) {
    (void)state;
    if (!simd_isa())
        skip();
    assert_string_equal(method_for(1, 2, 2, 512, 512), "direct");
    assert_string_equal(method_for(1, 224, 224, 3, 64), "direct");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_suite_reaches_every_winograd_tile),
        cmocka_unit_test(tiny_images_and_few_channels_are_convolved_directly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
