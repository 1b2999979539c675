#include "runtime/base/text_windows.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define LONG_MARK L"\\\\?\\"
#define LONG_SHARE_MARK L"\\\\?\\UNC"
#define LENGTH(literal) (TN_COUNT_OF(literal) - 1)

/* A folder's path must leave room for a short name. */
enum { LONGEST_PLAIN_PATH = MAX_PATH - 13 };

bool tn_widen(const char *text, wchar_t wide[TN_PATH_BYTES]) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, TN_PATH_BYTES) > 0;
}

bool tn_narrow(const wchar_t *wide, char *text, size_t capacity) {
    if (WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)capacity, NULL, NULL) > 0)
        return true;
    *text = '\0';
    return false;
}

bool tn_widen_path(const char *path, wchar_t wide[TN_PATH_BYTES]) {
    enum { ROOM = TN_PATH_BYTES - LENGTH(LONG_SHARE_MARK) };
    wchar_t given[TN_PATH_BYTES];
    DWORD length = tn_widen(path, given) ? GetFullPathNameW(given, ROOM, wide, NULL) : 0;
    if (length >= ROOM)
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
    if (length == 0 || length >= ROOM)
        return false;
    bool on_share = wide[0] == L'\\';
    if (length > LONGEST_PLAIN_PATH && !(on_share && wcschr(L"?.", wide[2]))) {
        const wchar_t *mark = on_share ? LONG_SHARE_MARK : LONG_MARK;
        wmemmove(wide + wcslen(mark), wide + on_share, length + 1 - on_share);
        wmemcpy(wide, mark, wcslen(mark));
    }
    return true;
}

bool tn_narrow_path(const wchar_t *wide, char path[TN_PATH_BYTES]) {
    if (wcsncmp(wide, LONG_SHARE_MARK L"\\", LENGTH(LONG_SHARE_MARK) + 1) == 0) {
        *path = '\\';
        return tn_narrow(wide + LENGTH(LONG_SHARE_MARK), path + 1, TN_PATH_BYTES - 1);
    }
    bool marked = wcsncmp(wide, LONG_MARK, LENGTH(LONG_MARK)) == 0;
    return tn_narrow(wide + (marked ? LENGTH(LONG_MARK) : 0), path, TN_PATH_BYTES);
}

tn_windows_text tn_windows_error(DWORD code) {
    enum { CAPACITY = sizeof(tn_windows_text) / 3 };
    wchar_t wide[CAPACITY];
    tn_windows_text said;
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                      FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                  NULL, code, 0, wide, CAPACITY, NULL);
    while (length > 0 && wcschr(L". ", wide[length - 1]))
        wide[--length] = L'\0';
    if (length == 0 || !tn_narrow(wide, said.text, sizeof said.text))
        (void)snprintf(said.text, sizeof said.text, "Windows error %lu", code);
    return said;
}
