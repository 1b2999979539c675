/* The GPU code in other people's libraries, folders and wheels. Nothing in them is loaded or run.
 */
#ifndef TENON_TOOLS_TENON_GPU_CODE_H
#define TENON_TOOLS_TENON_GPU_CODE_H

#include "tools/common/messages.h"

#include <stdbool.h>

enum { MAX_CODE_KINDS = 96 };

typedef struct code_list {
    tenon_gpu_code kinds[MAX_CODE_KINDS];
    size_t count;
} code_list;

/* A file that has GPU code, or is damaged. */
typedef struct binary {
    struct binary *next;
    unsigned long long identity[2];
    code_list code;
    char damage[256];
    char path[];
} binary;

typedef struct code_survey {
    binary *binaries;
    code_list all;
    size_t files_seen; /* ELF and PE files, with GPU code or without */
    bool out_of_memory;
} code_survey;

/* A folder, or a file that starts or is named like a library or a wheel. */
bool may_hold_gpu_code(const char *path);
/* `survey` starts zeroed. */
void survey_gpu_code(const char *path, code_survey *survey);
void free_code_survey(code_survey *survey);

/* Prints the survey, and what it means for the GPUs of the saved machine, or with NULL of this one.
 */
exit_status inspect_gpu_code(const char *path, const char *machine_path, bool json);

#endif
