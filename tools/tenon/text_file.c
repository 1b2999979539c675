#include "tools/tenon/text_file.h"

#include <stdlib.h>
#include <string.h>

enum { BYTE_ORDER_MARK = 0xFEFF, DOS_END_OF_FILE = 0x1A };

typedef struct code_units {
    const unsigned char *data;
    size_t count, width;
    bool big_endian;
} code_units;

static uint32_t unit_at(const code_units *units, size_t index) {
    const unsigned char *at = units->data + index * units->width;
    uint32_t unit = 0;
    for (size_t i = 0; i < units->width; i++)
        unit = unit << 8 | at[units->big_endian ? i : units->width - 1 - i];
    return unit;
}

/* Wide text starts with a byte-order mark, or else with a character whose high bytes are zero. */
static code_units find_units(bytes content) {
    for (size_t width = 4; width > 1; width /= 2) {
        for (int big_endian = 0; big_endian < 2 && content.size >= width; big_endian++) {
            code_units units = {content.data, content.size / width, width, big_endian};
            uint32_t first = unit_at(&units, 0);
            if (content.size % width == 0 && (first == BYTE_ORDER_MARK || first <= 0xFF))
                return units;
        }
    }
    return (code_units){content.data, content.size, 1, false};
}

static code_units text_units(bytes content) {
    code_units units = find_units(content);
    if (units.count && unit_at(&units, units.count - 1) == DOS_END_OF_FILE)
        units.count--;
    return units;
}

bool is_text(bytes content) {
    code_units units = text_units(content);
    for (size_t i = 0; i < units.count; i++) {
        uint32_t unit = unit_at(&units, i);
        if (unit < ' ' && (unit < '\t' || unit > '\r'))
            return false;
    }
    return true;
}

/* No number is spelt outside the basic plane, so what lies there becomes U+FFFD. */
static char *append_utf8(char *end, uint32_t code) {
    if (code > 0xFFFF || (code >= 0xD800 && code <= 0xDFFF))
        code = 0xFFFD;
    if (code >= 0x800) {
        *end++ = (char)(0xE0 | code >> 12);
        *end++ = (char)(0x80 | (code >> 6 & 0x3F));
    } else if (code >= 0x80) {
        *end++ = (char)(0xC0 | code >> 6);
    }
    *end++ = (char)(code < 0x80 ? code : 0x80 | (code & 0x3F));
    return end;
}

char *decode_text(bytes content) {
    code_units units = text_units(content);
    char *text = calloc(units.count + 1, units.width == 1 ? 1 : 3), *end = text;
    for (size_t i = 0; text && i < units.count; i++) {
        if (units.width == 1)
            *end++ = (char)units.data[i];
        else
            end = append_utf8(end, unit_at(&units, i));
        /* Files that were joined have marks in the middle too. */
        if (end - text >= 3 && memcmp(end - 3, "\xEF\xBB\xBF", 3) == 0)
            end -= 3;
    }
    if (text)
        *end = '\0';
    return text;
}
