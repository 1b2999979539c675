/* Lists the files of NVIDIA's libraries without loading them. The order of the search decides which
 * one tenon loads: the library path, NVIDIA's pip packages, the conda environment, the toolkit that
 * a variable names, the loader's cache, and the toolkits in /usr/local. */
#include "diagnosis/binary.h"
#include "diagnosis/probe/probe.h"
#include "diagnosis/releases.h"

#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define PATH_VARIABLE "PATH"
#define PATH_SEPARATOR ";"
#define LIBRARY_FOLDER "bin"
#else
#define PATH_VARIABLE "LD_LIBRARY_PATH"
#define PATH_SEPARATOR ":"
#define LIBRARY_FOLDER "lib"
#endif

/* Links with longer versions lead to the same files. */
static bool is_soname(const char *name) {
    for (int kind = 0; kind < TN_LIBRARY_COUNT; kind++) {
        const char *stem = tn_library_kinds[kind].stem;
        if (strncmp(name, stem, strlen(stem)) != 0)
            continue;
        char *rest;
        long major = strtol(name + strlen(stem), &rest, 10);
        bool has_minor = kind <= TN_CUBLAS && major <= 11 && strlen(rest) == 2;
        return major > 0 && (!*rest || has_minor || strcmp(rest, ".dll") == 0);
    }
    return false;
}

static tenon_status ignore_section(void *user, const char *name, tn_bytes section) {
    (void)user, (void)name, (void)section;
    return TENON_OK;
}

/* The loader would crash on a file that is cut short. */
static tenon_status check_whole(const char *path) {
    void *data;
    size_t size;
    TN_TRY(tn_file_map(path, &data, &size));
    tenon_status status = tn_binary_sections((tn_bytes){data, size}, ignore_section, NULL);
    tn_file_unmap(data, size);
    return status;
}

static bool is_listed(const tn_machine *machine, const char *resolved) {
    char other[TN_PATH_BYTES];
    for (int i = 0; i < machine->library_count; i++)
        if (tn_path_resolve(machine->libraries[i].path, other) && strcmp(other, resolved) == 0)
            return true;
    return false;
}

static void visit_file(void *user, const char *path, const char *name) {
    tn_machine *machine = user;
    char resolved[TN_PATH_BYTES];
    if (!is_soname(name) || machine->library_count == TN_MAX_LIBRARY_FILES ||
        strlen(path) >= TN_FACT_BYTES || !tn_path_resolve(path, resolved) ||
        is_listed(machine, resolved))
        return;
    tn_library_facts *file = &machine->libraries[machine->library_count++];
    TN_SET_TEXT(file->soname, "%s", name);
    TN_SET_TEXT(file->path, "%s", path);
    TN_SET_TEXT(file->version, "%s", tn_file_version(resolved));
    if (check_whole(path) != TENON_OK)
        TN_SET_TEXT(file->damage, "%s", tn_error_message());
}

static void note_place(tn_machine *machine, const char *place) {
    size_t length = strlen(machine->library_folders);
    tn_set_text(machine->library_folders + length, sizeof machine->library_folders - length, "%s%s",
                length ? ", " : "", place);
}

static void search_under(tn_machine *machine, const char *prefix, const char *folder) {
    char path[TN_PATH_BYTES];
    TN_SET_TEXT(path, "%s/%s", prefix, folder);
    tn_folder_list(path, "", visit_file, machine);
}

static void visit_prefix(void *user, const char *path, const char *name) {
    (void)name;
    search_under(user, path, LIBRARY_FOLDER "64");
    search_under(user, path, LIBRARY_FOLDER);
}

static void search_library_path(tn_machine *machine) {
    for (const char *folders = getenv(PATH_VARIABLE); folders && *folders;) {
        char folder[TN_PATH_BYTES];
        size_t length = strcspn(folders, PATH_SEPARATOR);
        TN_SET_TEXT(folder, "%.*s", (int)length, folders);
        if (length > 0) {
            note_place(machine, folder);
            tn_folder_list(folder, "", visit_file, machine);
        }
        folders += length + (folders[length] != '\0');
    }
}

static void search_pip_packages(tn_machine *machine, const char *site_packages) {
    char folder[TN_PATH_BYTES];
    TN_SET_TEXT(folder, "%s/nvidia", site_packages);
    if (!tn_file_exists(folder) || strstr(machine->library_folders, folder))
        return;
    note_place(machine, folder);
    tn_folder_list(folder, "", visit_prefix, machine);
    search_under(machine, site_packages, "tensorrt_libs");
}

/* In a wheel, tenon lies a few folders down in site-packages. */
static void search_beside_tenon(tn_machine *machine) {
    char folder[TN_PATH_BYTES], *end;
    if (!tn_library_path((tn_function)tn_probe_libraries, folder))
        return;
    for (int level = 0; level < 4 && (end = strrchr(folder, '/')); level++) {
        *end = '\0';
        if (strstr(folder, "-packages"))
            search_pip_packages(machine, folder);
    }
}

static void visit_python(void *user, const char *path, const char *name) {
    char folder[TN_PATH_BYTES];
    (void)name;
    TN_SET_TEXT(folder, "%s/site-packages", path);
    search_pip_packages(user, folder);
}

static void search_named_prefixes(tn_machine *machine) {
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME",
                                            "CUDA_PATH"};
    for (int i = 0; i < TN_COUNT_OF(variables); i++) {
        const char *prefix = getenv(variables[i]);
        char folder[TN_PATH_BYTES];
        if (!prefix || !*prefix)
            continue;
        TN_SET_TEXT(folder, "%s/lib", prefix);
        tn_folder_list(folder, "python3", visit_python, machine);
        note_place(machine, prefix);
        visit_prefix(machine, prefix, "");
    }
}

/* Whatever its format, the cache holds each library's path as a string. */
static void search_loader_cache(tn_machine *machine) {
    void *data;
    size_t size;
    if (tn_file_map("/etc/ld.so.cache", &data, &size) != TENON_OK)
        return;
    note_place(machine, "the loader's cache");
    const char *bytes = data;
    for (size_t start = 0, end = 0; end < size; end++) {
        if (bytes[end])
            continue;
        if (bytes[start] == '/')
            visit_file(machine, bytes + start, strrchr(bytes + start, '/') + 1);
        start = end + 1;
    }
    tn_file_unmap(data, size);
}

void tn_probe_libraries(tn_machine *machine) {
    search_library_path(machine);
    search_beside_tenon(machine);
    search_named_prefixes(machine);
    search_loader_cache(machine);
    note_place(machine, "/usr/local/cuda*");
    tn_folder_list("/usr/local", "cuda", visit_prefix, machine);
}
