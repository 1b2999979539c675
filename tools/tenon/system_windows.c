#include "tools/common/platform_windows.h"
#include "tools/tenon/system.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <string.h>
#include <sys/stat.h>

double monotonic_seconds(void) {
    LARGE_INTEGER now, per_second;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&per_second);
    return (double)now.QuadPart / (double)per_second.QuadPart;
}

long process_number(void) {
    return (long)GetCurrentProcessId();
}

FILE *create_new_file(const char *path) {
    wchar_t wide[PATH_CAPACITY];
    int number = widen_path(path, wide) ? _wopen(wide, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY,
                                                 _S_IREAD | _S_IWRITE)
                                        : -1;
    FILE *file = number < 0 ? NULL : _fdopen(number, "wb");
    if (number >= 0 && !file)
        _close(number);
    return file;
}

bool flush_to_disk(FILE *file) {
    return fflush(file) == 0 && (GetFileType(handle_of(file)) != FILE_TYPE_DISK ||
                                 succeeded(FlushFileBuffers(handle_of(file))));
}

bool replace_file(const char *from, const char *to) {
    wchar_t wide_from[PATH_CAPACITY], wide_to[PATH_CAPACITY];
    return widen_path(from, wide_from) && widen_path(to, wide_to) &&
           succeeded(MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING));
}

void remove_file(const char *path) {
    wchar_t wide[PATH_CAPACITY];
    if (widen_path(path, wide))
        DeleteFileW(wide);
}

static bool has_attribute(const wchar_t *path, DWORD attribute) {
    DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute);
}

bool make_folder(const char *path) {
    wchar_t wide[PATH_CAPACITY];
    if (!widen_path(path, wide))
        return false;
    if (succeeded(CreateDirectoryW(wide, NULL)) || has_attribute(wide, FILE_ATTRIBUTE_DIRECTORY))
        return true;
    errno = errno == EEXIST ? ENOTDIR : errno;
    return false;
}

bool is_special_file(const char *path) {
    wchar_t wide[PATH_CAPACITY];
    return widen_path(path, wide) &&
           (wcsncmp(wide, L"\\\\.\\", 4) == 0 ||
            has_attribute(wide, FILE_ATTRIBUTE_REPARSE_POINT | FILE_ATTRIBUTE_DIRECTORY));
}

bool same_file_name(const char *a, const char *b) {
    wchar_t wide_a[PATH_CAPACITY], wide_b[PATH_CAPACITY];
    int length_a = MultiByteToWideChar(CP_UTF8, 0, a, -1, wide_a, PATH_CAPACITY);
    int length_b = MultiByteToWideChar(CP_UTF8, 0, b, -1, wide_b, PATH_CAPACITY);
    return CompareStringOrdinal(wide_a, length_a, wide_b, length_b, TRUE) == CSTR_EQUAL;
}

bool is_device_name(const char *name) {
    static const char *const devices[] = {"con", "prn", "aux", "nul", "conin$", "conout$"};
    size_t length = strcspn(name, ".");
    while (length > 0 && name[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        if (length == strlen(devices[i]) && _strnicmp(name, devices[i], length) == 0)
            return true;
    /* A digit follows these, or a superscript one, whose first byte is 0xC2. */
    return (_strnicmp(name, "com", 3) == 0 || _strnicmp(name, "lpt", 3) == 0) &&
           ((length == 4 && strchr("0123456789", name[3])) || (length == 5 && name[3] == '\xC2'));
}
