#include "tools/common/json.h"

#include "tools/common/messages.h"

void print_json_string(const char *before, const char *text) {
    printf("%s%s", before, text ? "\"" : "null");
    for (int length; text && *text; text += length ? length : 1) {
        length = utf8_length(text);
        if (length == 0 || (unsigned char)*text < ' ')
            printf("\\u%04x", length ? (unsigned)*text : 0xFFFDU);
        else
            printf("%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", length, text);
    }
    if (text)
        putchar('"');
}
