/* Writing JSON on stdout. */
#ifndef TENON_TOOLS_COMMON_JSON_H
#define TENON_TOOLS_COMMON_JSON_H

/* Prints `before` as it is, then a quoted string, or null for NULL. Bytes that are not UTF-8 become
 * U+FFFD. */
void print_json_string(const char *before, const char *text);

static inline const char *json_bool(int value) {
    return value ? "true" : "false";
}

#endif
