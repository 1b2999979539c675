/* Between the core's UTF-8 and the UTF-16 of Windows. For the *_windows.c files alone. */
#ifndef TENON_RUNTIME_BASE_TEXT_WINDOWS_H
#define TENON_RUNTIME_BASE_TEXT_WINDOWS_H

#include "runtime/base/platform.h"

#include <windows.h>

/* These return false, with the cause in GetLastError, if the text is malformed or does not fit. */
bool tn_widen(const char *text, wchar_t wide[TN_PATH_BYTES]);
bool tn_narrow(const wchar_t *wide, char *text, size_t capacity);
/* Also makes the path absolute, and lifts the limit of 260 characters. */
bool tn_widen_path(const char *path, wchar_t wide[TN_PATH_BYTES]);
/* Gives the spelling that people know, without the mark that lifts the limit. */
bool tn_narrow_path(const wchar_t *wide, char path[TN_PATH_BYTES]);

/* What Windows says of an error, for messages, until the statement ends. */
typedef struct tn_windows_text {
    char text[512];
} tn_windows_text;
tn_windows_text tn_windows_error(DWORD code);

#endif
