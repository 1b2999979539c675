#include "runtime/base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool make_room(tn_text *text, size_t extra) {
    text->failed = text->failed || extra > INT_MAX / 4 ||
                   tn_reserve(&text->data, &text->capacity, text->length + (int)extra + 1, 1);
    return !text->failed;
}

void tn_text_append(tn_text *text, const char *bytes, size_t length) {
    if (!make_room(text, length))
        return;
    memcpy(text->data + text->length, bytes, length);
    text->length += (int)length;
    text->data[text->length] = '\0';
}

void tn_text_format(tn_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!make_room(text, length))
        return;
    va_start(arguments, format);
    text->length += vsnprintf(text->data + text->length, length + 1, format, arguments);
    va_end(arguments);
}

int tn_utf8_length(const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4)
        return 0;
    int length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least_code[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

/* C0, DEL or C1: terminals act on all three. */
static bool is_control(const char *string) {
    const unsigned char *bytes = (const unsigned char *)string;
    return bytes[0] < ' ' || bytes[0] == 0x7F || (bytes[0] == 0xC2 && bytes[1] < 0xA0);
}

void tn_text_json_string(tn_text *text, const char *string) {
    if (!string) {
        tn_text_format(text, "null");
        return;
    }
    tn_text_format(text, "\"");
    while (*string) {
        int length = tn_utf8_length(string);
        if (length == 0)
            tn_text_format(text, "\\ufffd");
        else if (*string == '"' || *string == '\\')
            tn_text_format(text, "\\%c", *string);
        else if (is_control(string) || *string == '<') /* "</script>" must not end one */
            tn_text_format(text, "\\u%04x", (unsigned char)string[length - 1]);
        else
            tn_text_append(text, string, (size_t)length);
        string += length ? length : 1;
    }
    tn_text_format(text, "\"");
}

static void append_printable(tn_text *text, const char *string, const char *as_entities) {
    while (*string) {
        int length = tn_utf8_length(string);
        length = is_control(string) ? 0 : length;
        if (length == 0)
            tn_text_format(text, "\\x%02x", (unsigned char)*string);
        else if (strchr(as_entities, *string))
            tn_text_format(text, "&#%d;", *string);
        else
            tn_text_append(text, string, (size_t)length);
        string += length ? length : 1;
    }
}

void tn_text_printable(tn_text *text, const char *string) {
    append_printable(text, string, "");
}

void tn_text_markup(tn_text *text, const char *string) {
    append_printable(text, string, "&<>\"'");
}

void tn_text_decimal(tn_text *text, double number, int width, int decimals) {
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    uint64_t scaled = (uint64_t)nearbyint(fmin(number * (double)scale, 0x1p63));
    tn_text_format(text, "%*" PRIu64 ".%0*" PRIu64, width > decimals ? width - decimals - 1 : 0,
                   scaled / scale, decimals, scaled % scale);
}

void tn_text_size(tn_text *text, uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024) {
        tn_text_format(text, "%" PRIu64 " B", bytes);
        return;
    }
    int unit = 0;
    double amount = (double)bytes / 1024;
    for (; amount >= 1023.95 && unit + 1 < TN_COUNT_OF(units); unit++)
        amount /= 1024;
    tn_text_decimal(text, amount, 0, 1);
    tn_text_format(text, " %s", units[unit]);
}

const char *tn_text_view(const tn_text *text) {
    return text->data ? text->data : "";
}

tenon_status tn_text_finish(tn_text *text, char **result) {
    if (!make_room(text, 0)) {
        tn_text_free(text);
        return tn_fail(TENON_OUT_OF_MEMORY, "out of memory while writing text");
    }
    *result = text->data;
    *text = (tn_text){0};
    return TENON_OK;
}

void tn_text_free(tn_text *text) {
    tn_free(text->data);
    *text = (tn_text){0};
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool tn_starts_ignoring_case(const char *string, const char *prefix) {
    for (; *prefix; string++, prefix++)
        if (lower(*string) != lower(*prefix))
            return false;
    return true;
}

bool tn_equal_ignoring_case(const char *a, const char *b) {
    return strlen(a) == strlen(b) && tn_starts_ignoring_case(a, b);
}
