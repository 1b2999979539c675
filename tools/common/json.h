/* Writing JSON on stdout. */
#ifndef TENON_TOOLS_COMMON_JSON_H
#define TENON_TOOLS_COMMON_JSON_H

#include "tools/common/messages.h"

/* Prints `before` as it is, then a quoted string, or null for NULL. */
static inline void print_json_text(const char *before, const char *text) {
    fputs(before, stdout);
    if (text)
        print_json_string(stdout, text);
    else
        fputs("null", stdout);
}

static inline const char *json_bool(int value) {
    return value ? "true" : "false";
}

#endif
