/* Loading DLLs. Neither the current folder nor PATH is ever searched: a file that someone left
 * there must not run in place of the driver or of a plugin's library. */
#include "runtime/base/text_windows.h"

#include <stdio.h>
#include <string.h>

enum { BESIDE_OR_SYSTEM = LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS };

static bool in_system_folder(const char *name, char path[TN_PATH_BYTES]) {
    wchar_t wide[MAX_PATH] = L"";
    char folder[3 * MAX_PATH];
    GetSystemDirectoryW(wide, MAX_PATH);
    (void)tn_narrow(wide, folder, sizeof folder);
    return snprintf(path, TN_PATH_BYTES, "%s\\%s", folder, name) < TN_PATH_BYTES &&
           tn_file_exists(path);
}

/* A name that starts with "api-" stands for a part of Windows, and not for a file. */
static bool is_available(const char *folder, const char *name) {
    char path[TN_PATH_BYTES];
    return _strnicmp(name, "api-", 4) == 0 || tn_library_is_loaded(name) ||
           in_system_folder(name, path) ||
           (snprintf(path, sizeof path, "%s\\%s", folder, name) < TN_PATH_BYTES &&
            tn_file_exists(path));
}

/* Windows says only that some module is missing. Its loader has accepted these tables already. */
static tenon_status name_missing_import(const char *path, const wchar_t *wide) {
    char folder[TN_PATH_BYTES];
    tn_path_directory(path, folder);
    tn_error_set("%s needs a DLL " TN_LIBRARY_ABSENT, path);
    HMODULE mapped = LoadLibraryExW(wide, NULL, LOAD_LIBRARY_AS_IMAGE_RESOURCE);
    if (!mapped)
        return TENON_IO_ERROR;
    /* The handle's low bits tell how the file is mapped. */
    const char *image = (const char *)mapped - (uintptr_t)mapped % 4;
    const IMAGE_NT_HEADERS *headers =
        (const void *)(image + ((const IMAGE_DOS_HEADER *)image)->e_lfanew);
    DWORD table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    const IMAGE_IMPORT_DESCRIPTOR *import = (const void *)(image + table);
    while (table && import->Name && is_available(folder, image + import->Name))
        import++;
    if (table && import->Name)
        tn_error_set("%s needs %s, " TN_LIBRARY_ABSENT, path, image + import->Name);
    FreeLibrary(mapped);
    return TENON_IO_ERROR;
}

static tenon_status open_at(const char *path, void **library) {
    wchar_t wide[TN_PATH_BYTES];
    DWORD mode;
    /* Otherwise a damaged file brings up a dialog. */
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    *library = tn_widen_path(path, wide) ? LoadLibraryExW(wide, NULL, BESIDE_OR_SYSTEM) : NULL;
    DWORD cause = GetLastError();
    SetThreadErrorMode(mode, NULL);
    if (*library)
        return TENON_OK;
    if (cause == ERROR_MOD_NOT_FOUND && tn_file_exists(path))
        return name_missing_import(path, wide);
    if (cause == ERROR_BAD_EXE_FORMAT)
        return tn_fail(TENON_IO_ERROR, "%s: it is not a whole 64-bit DLL", path);
    return tn_fail(TENON_IO_ERROR, "%s: %s", path, tn_windows_error(cause).text);
}

tenon_status tn_library_open(const char *path, void **library) {
    if (strpbrk(path, "/\\"))
        return open_at(path, library);
    char whole[TN_PATH_BYTES];
    *library = NULL;
    return in_system_folder(path, whole)
               ? open_at(whole, library)
               : tn_fail(TENON_IO_ERROR, "there is no %s in System32", path);
}

bool tn_library_is_loaded(const char *name) {
    return GetModuleHandleA(name) != NULL;
}

tn_function tn_library_function(void *library, const char *name) {
    return (tn_function)GetProcAddress(library, name);
}

/* The address of another DLL's function is that of a local jump through the table of imports. */
static const void *code_of(tn_function function) {
    static const unsigned char indirect_jump[] = {0xFF, 0x25};
    const char *code;
    int32_t distance;
    memcpy(&code, &function, sizeof code);
    if (memcmp(code, indirect_jump, sizeof indirect_jump) != 0)
        return code;
    memcpy(&distance, code + sizeof indirect_jump, sizeof distance);
    return *(const void *const *)(code + sizeof indirect_jump + sizeof distance + distance);
}

/* This also pins the DLL. Starting any backend asks for libtenon's own path, so FreeLibrary cannot
 * unmap it under the plugins, which stay. */
bool tn_library_path(tn_function function, char path[TN_PATH_BYTES]) {
    wchar_t wide[TN_PATH_BYTES];
    char unresolved[TN_PATH_BYTES];
    HMODULE module;
    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                                  GET_MODULE_HANDLE_EX_FLAG_PIN,
                              code_of(function), &module) &&
           GetModuleFileNameW(module, wide, TN_PATH_BYTES) && tn_narrow_path(wide, unresolved) &&
           tn_path_resolve(unresolved, path);
}
