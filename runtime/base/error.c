#include "runtime/base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char message[TN_MESSAGE_BYTES];

void tn_error_set(const char *format, ...) {
    char formatted[TN_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(formatted, sizeof formatted, format, arguments);
    va_end(arguments);
    if (length >= TN_MESSAGE_BYTES) {
        /* Cut between characters, so that the message stays valid UTF-8. */
        length = TN_MESSAGE_BYTES - (int)sizeof "...";
        while (length > 0 && (formatted[length] & 0xC0) == 0x80)
            length--;
        memcpy(formatted + length, "...", sizeof "...");
    }
    memcpy(message, formatted, strlen(formatted) + 1);
}

const char *tn_error_message(void) {
    return message;
}
