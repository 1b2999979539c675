/* Building and comparing text, the same under any locale. */
#ifndef TENON_RUNTIME_BASE_TEXT_H
#define TENON_RUNTIME_BASE_TEXT_H

#include "runtime/base/memory.h"

/* Starts zeroed. Running out of memory is remembered, and reported once by tn_text_finish. */
typedef struct tn_text {
    char *data;
    int length;
    int capacity;
    bool failed;
} tn_text;

void tn_text_append(tn_text *text, const char *bytes, size_t length);
/* Not for floating-point numbers, whose decimal mark follows the locale. */
void tn_text_format(tn_text *text, const char *format, ...) TN_PRINTF(2);
/* A quoted JSON string, or null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void tn_text_json_string(tn_text *text, const char *string);
/* For a terminal or a log: control characters and bytes that are not UTF-8 are spelt \xNN. */
void tn_text_printable(tn_text *text, const char *string);
/* The same, and then safe inside HTML or SVG. */
void tn_text_markup(tn_text *text, const char *string);
/* A number that is not negative, with 1 to 9 decimals, padded on the left to `width`. */
void tn_text_decimal(tn_text *text, double number, int width, int decimals);
/* Such as "512 B" or "1.5 MiB". */
void tn_text_size(tn_text *text, uint64_t bytes);

/* Never NULL. */
const char *tn_text_view(const tn_text *text);
/* Hands the text over, to be given to tn_free. */
tenon_status tn_text_finish(tn_text *text, char **result);
void tn_text_free(tn_text *text);

/* The length of the UTF-8 character at `string`; 0 if it is malformed. */
int tn_utf8_length(const char *string);
/* Both for ASCII letters. */
bool tn_equal_ignoring_case(const char *a, const char *b);
bool tn_starts_ignoring_case(const char *string, const char *prefix);

#endif
