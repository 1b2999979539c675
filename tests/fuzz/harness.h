/* What the fuzz targets share. */
#ifndef TENON_TESTS_FUZZ_HARNESS_H
#define TENON_TESTS_FUZZ_HARNESS_H

#include "tenon/tenon.h"

#include <stdbool.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A broken promise is a finding, like a crash. */
#define EXPECT(condition) ((condition) ? (void)0 : report_broken(#condition, __FILE__, __LINE__))
_Noreturn void report_broken(const char *condition, const char *file, int line);

/* Whether a call succeeded. One that did not must blame its input, and say why. */
bool accepted(tenon_status status);

/* The bytes as a string, to be freed. */
char *as_text(const uint8_t *data, size_t size);

/* From now on tenon gets no larger block than `block`, and no more than `total` at a time. */
void limit_memory(size_t block, size_t total);

/* Compiles a small network, whose input "x" is [batch, 4], and asks for its plan. */
void plan_network(const tenon_options *options);
/* Asks for a model's plan in one of the formats. */
void write_plan(const tenon_model *model, unsigned choice);

/* A report of a machine with two usable GPUs. */
extern const char two_gpus[];

#endif
