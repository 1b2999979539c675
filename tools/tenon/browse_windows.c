/* Looking through folders and into large files on Windows. */
#include "tools/common/platform_windows.h"
#include "tools/tenon/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static HANDLE open_path(const wchar_t *path, DWORD access) {
    return CreateFileW(path, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                       OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

file_kind examine_file(const char *path, unsigned long long identity[2]) {
    wchar_t wide[PATH_CAPACITY];
    if (!widen_path(path, wide))
        return NO_FILE;
    HANDLE file = open_path(wide, FILE_READ_ATTRIBUTES);
    if (!succeeded(file != INVALID_HANDLE_VALUE))
        return NO_FILE;
    BY_HANDLE_FILE_INFORMATION facts = {0};
    bool on_disk = GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &facts);
    CloseHandle(file);
    identity[0] = facts.dwVolumeSerialNumber;
    identity[1] = (unsigned long long)facts.nFileIndexHigh << 32 | facts.nFileIndexLow;
    if (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return GetFileAttributesW(wide) & FILE_ATTRIBUTE_REPARSE_POINT ? LINK_TO_FOLDER : FOLDER;
    return on_disk ? PLAIN_FILE : OTHER_FILE;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Leaves what it has read in `names`, even if it fails. */
static bool read_names(const char *pattern, char ***names, size_t *count) {
    wchar_t wide[PATH_CAPACITY];
    WIN32_FIND_DATAW found;
    if (!widen_path(pattern, wide))
        return false;
    HANDLE search = FindFirstFileW(wide, &found);
    if (!succeeded(search != INVALID_HANDLE_VALUE))
        return errno == ENOENT; /* an empty drive has not even "." */
    bool whole;
    do {
        char **grown = realloc(*names, (*count + 1) * sizeof *grown);
        *names = grown ? grown : *names;
        whole = grown && (grown[*count] = narrow(found.cFileName));
        *count += whole;
    } while (whole && FindNextFileW(search, &found));
    FindClose(search);
    errno = whole ? errno : ENOMEM;
    return whole;
}

bool list_folder(const char *path, void (*visit)(void *user, const char *path), void *user) {
    const char *slash = strchr("/\\:", path[strlen(path) - 1]) ? "" : "\\";
    char entry[PATH_CAPACITY], **names = NULL;
    size_t count = 0;
    errno = ENAMETOOLONG;
    bool whole = snprintf(entry, sizeof entry, "%s%s*", path, slash) < PATH_CAPACITY &&
                 read_names(entry, &names, &count);
    if (count)
        qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (whole && strcmp(names[i], ".") != 0 && strcmp(names[i], "..") != 0 &&
            snprintf(entry, sizeof entry, "%s%s%s", path, slash, names[i]) < PATH_CAPACITY)
            visit(user, entry);
        free(names[i]);
    }
    free(names);
    return whole;
}

static bool map_open_file(HANDLE file, void **data, size_t *size) {
    LARGE_INTEGER length;
    if (!succeeded(GetFileSizeEx(file, &length)))
        return false;
    *size = (size_t)length.QuadPart;
    *data = NULL;
    if (*size == 0)
        return true;
    HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    if (!succeeded(mapping != NULL))
        return false;
    bool mapped = succeeded((*data = MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0)) != NULL);
    CloseHandle(mapping);
    return mapped;
}

bool map_file(const char *path, void **data, size_t *size) {
    wchar_t wide[PATH_CAPACITY];
    if (!widen_path(path, wide))
        return false;
    HANDLE file = open_path(wide, GENERIC_READ);
    if (!succeeded(file != INVALID_HANDLE_VALUE))
        return false;
    bool mapped = map_open_file(file, data, size);
    CloseHandle(file);
    return mapped;
}

void unmap_file(void *data, size_t size) {
    if (size)
        UnmapViewOfFile(data);
}
