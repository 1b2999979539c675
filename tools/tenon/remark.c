#include "tools/tenon/remark.h"

#include <stdarg.h>
#include <string.h>

void add_remark(remark *said, const char *format, ...) {
    size_t used = strlen(said->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(said->text + used, sizeof said->text - used, format, arguments);
    va_end(arguments);
}

void attribute_remark(remark *said, const char *subject) {
    remark whole = {""};
    add_remark(&whole, "%.2000s: %s", subject, said->text);
    *said = whole;
}
