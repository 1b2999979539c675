/* Looking around the folders of Windows. */
#include "runtime/base/text_windows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry_name {
    char text[3 * MAX_PATH];
} entry_name;

bool tn_file_exists(const char *path) {
    wchar_t wide[TN_PATH_BYTES];
    return tn_widen_path(path, wide) && GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
}

void tn_path_directory(const char *path, char directory[TN_PATH_BYTES]) {
    size_t drive = *path && path[1] == ':' ? 2 : 0, end = strlen(path);
    while (end > drive && !strchr("/\\", path[end - 1]))
        end--;
    /* A root keeps its separator. "C:name" lies in that drive's current folder. */
    (void)snprintf(directory, TN_PATH_BYTES, "%.*s%s", (int)(end > drive + 1 ? end - 1 : end), path,
                   end == drive ? "." : "");
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

static size_t read_names(const char *folder, const char *prefix, entry_name **names) {
    char pattern[TN_PATH_BYTES];
    wchar_t wide[TN_PATH_BYTES];
    WIN32_FIND_DATAW found;
    if (snprintf(pattern, sizeof pattern, "%s\\%s*", folder, prefix) >= TN_PATH_BYTES ||
        !tn_widen_path(pattern, wide))
        return 0;
    HANDLE search = FindFirstFileW(wide, &found);
    if (search == INVALID_HANDLE_VALUE)
        return 0;
    size_t count = 0, capacity = 0;
    do {
        if (count == capacity) {
            entry_name *grown = realloc(*names, (capacity = 2 * capacity + 16) * sizeof *grown);
            if (!grown)
                break;
            *names = grown;
        }
        char *name = (*names)[count].text;
        count += tn_narrow(found.cFileName, name, sizeof **names) && strcmp(name, ".") != 0 &&
                 strcmp(name, "..") != 0;
    } while (FindNextFileW(search, &found));
    FindClose(search);
    return count;
}

void tn_folder_list(const char *folder, const char *prefix, tn_folder_visitor visit, void *user) {
    entry_name *names = NULL;
    size_t count = read_names(folder, prefix, &names);
    if (count)
        qsort(names, count, sizeof *names, compare_names);
    const char *separator = *folder && strchr("/\\", folder[strlen(folder) - 1]) ? "" : "\\";
    for (size_t i = 0; i < count; i++) {
        char path[TN_PATH_BYTES];
        if (snprintf(path, sizeof path, "%s%s%s", folder, separator, names[i].text) < TN_PATH_BYTES)
            visit(user, path, names[i].text);
    }
    free(names);
}
