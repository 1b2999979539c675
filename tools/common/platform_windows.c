#include "tools/common/platform_windows.h"

#include "tools/common/messages.h"

#include <errno.h>
#include <io.h>
#include <shellapi.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

bool succeeded(bool result) {
    static const struct {
        DWORD error;
        int cause;
    } causes[] = {
        {ERROR_FILE_NOT_FOUND, ENOENT},
        {ERROR_PATH_NOT_FOUND, ENOENT},
        {ERROR_INVALID_DRIVE, ENOENT},
        {ERROR_BAD_NETPATH, ENOENT},
        {ERROR_INVALID_NAME, EINVAL},
        {ERROR_NO_UNICODE_TRANSLATION, EILSEQ},
        {ERROR_ACCESS_DENIED, EACCES},
        {ERROR_SHARING_VIOLATION, EACCES},
        {ERROR_USER_MAPPED_FILE, EACCES},
        {ERROR_WRITE_PROTECT, EROFS},
        {ERROR_FILE_EXISTS, EEXIST},
        {ERROR_ALREADY_EXISTS, EEXIST},
        {ERROR_DIRECTORY, ENOTDIR},
        {ERROR_DISK_FULL, ENOSPC},
        {ERROR_NOT_ENOUGH_MEMORY, ENOMEM},
        {ERROR_FILENAME_EXCED_RANGE, ENAMETOOLONG},
        {ERROR_INSUFFICIENT_BUFFER, ENAMETOOLONG},
    };
    if (result)
        return true;
    DWORD error = GetLastError();
    errno = EIO;
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (causes[i].error == error)
            errno = causes[i].cause;
    return false;
}

static bool widen(const char *text, wchar_t wide[PATH_CAPACITY]) {
    return succeeded(
        MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, PATH_CAPACITY));
}

bool widen_path(const char *path, wchar_t wide[PATH_CAPACITY]) {
    enum { ROOM = PATH_CAPACITY - 8, LONGEST_PLAIN_PATH = MAX_PATH - 13 };
    wchar_t given[PATH_CAPACITY];
    if (!widen(path, given))
        return false;
    DWORD length = GetFullPathNameW(given, ROOM, wide, NULL);
    if (length >= ROOM)
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
    if (!succeeded(length > 0 && length < ROOM))
        return false;
    bool on_share = wide[0] == L'\\';
    if (length > LONGEST_PLAIN_PATH && !(on_share && wcschr(L"?.", wide[2]))) {
        const wchar_t *mark = on_share ? L"\\\\?\\UNC" : L"\\\\?\\";
        wmemmove(wide + wcslen(mark), wide + on_share, length + 1 - on_share);
        wmemcpy(wide, mark, wcslen(mark));
    }
    return true;
}

char *narrow(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = size > 0 ? malloc((size_t)size) : NULL;
    if (text)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

/* main's own are in the legacy code page, which has lost every other character. */
static bool read_arguments(int *argc, char ***argv) {
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), argc);
    bool whole = wide && (*argv = calloc((size_t)*argc + 1, sizeof **argv));
    for (int i = 0; whole && i < *argc; i++)
        whole = ((*argv)[i] = narrow(wide[i])) != NULL;
    LocalFree(wide);
    return whole;
}

void prepare_process(int *argc, char ***argv) {
    if (!read_arguments(argc, argv))
        exit(complain(STATUS_FAILURE, "out of memory"));
    serve_if_apart(*argc, *argv);
}

HANDLE handle_of(FILE *stream) {
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

bool is_terminal(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode);
}

/* A console would read the bytes in its own code page, so it is given UTF-16. */
void write_text(FILE *stream, const char *text, size_t size) {
    int length = MultiByteToWideChar(CP_UTF8, 0, text, (int)size, NULL, 0);
    bool is_ascii = (size_t)length == size;
    wchar_t *wide = is_ascii || !is_terminal(stream) ? NULL : calloc((size_t)length, sizeof *wide);
    DWORD written;
    if (!wide || fflush(stream) != 0 ||
        !MultiByteToWideChar(CP_UTF8, 0, text, (int)size, wide, length) ||
        !WriteConsoleW(handle_of(stream), wide, (DWORD)length, &written, NULL))
        fwrite(text, 1, size, stream);
    free(wide);
}

FILE *open_file(const char *path, const char *mode) {
    wchar_t wide_path[PATH_CAPACITY], wide_mode[PATH_CAPACITY];
    if (!widen_path(path, wide_path) || !widen(mode, wide_mode))
        return NULL;
    DWORD attributes = GetFileAttributesW(wide_path);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_DIRECTORY))
        return _wfopen(wide_path, wide_mode);
    errno = EISDIR;
    return NULL;
}

/* Each text lasts as long as the command, which reads only a few. */
const char *read_variable(const char *name) {
    wchar_t wide_name[PATH_CAPACITY];
    const wchar_t *value = widen(name, wide_name) ? _wgetenv(wide_name) : NULL;
    return value ? narrow(value) : NULL;
}

void write_variable(const char *name, const char *value) {
    wchar_t wide_name[PATH_CAPACITY], wide_value[PATH_CAPACITY];
    if (widen(name, wide_name) && widen(value, wide_value))
        _wputenv_s(wide_name, wide_value);
}

void name_host(char *name, size_t capacity) {
    const char *host = read_variable("COMPUTERNAME");
    memset(name, 0, capacity);
    snprintf(name, capacity, "%s", host ? host : "unknown");
}
