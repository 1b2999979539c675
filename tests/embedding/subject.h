/* The model that these tests run: an ONNX file with external weights, which takes an image of any
 * size through a convolution, attention, and a loop around a branch and a product. */
#ifndef TENON_TESTS_EMBEDDING_SUBJECT_H
#define TENON_TESTS_EMBEDDING_SUBJECT_H

#include "tests/runtime/checks.h"

enum { SUBJECT_WIDTH = 384, SUBJECT_WEIGHT_BYTES = SUBJECT_WIDTH * SUBJECT_WIDTH * 4 };

/* A group's setup and teardown. The files lie in a temporary folder. */
int write_subject(void **state);
int remove_subject(void **state);
const char *subject_path(void);
const char *subject_folder(void);

/* On /cpu:0. Skips the test if this build or this CPU lacks the backend. */
tenon_options subject_options(const char *backend, int threads);
tenon_model *load_subject(const char *backend, int threads);
tenon_context *new_context(const tenon_model *model);
tenon_tensor *subject_input(int height, int width);

bool are_identical(const tenon_tensor *a, const tenon_tensor *b);
/* It asserts nothing, so any thread or child may call it. */
bool run_gives(tenon_context *context, tenon_tensor *input, const tenon_tensor *expected);

/* The test finds the backend's name in `*state`. */
#define ON_BACKEND(test, backend) {#test " on " backend, test, NULL, NULL, backend}
#define ON_EACH_BACKEND(test)                                                                      \
    ON_BACKEND(test, "simd"), ON_BACKEND(test, "onednn"), ON_BACKEND(test, "openblas"),            \
        ON_BACKEND(test, "reference")

#endif
