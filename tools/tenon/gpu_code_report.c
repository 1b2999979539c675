#include "tools/common/json.h"
#include "tools/common/machine.h"
#include "tools/tenon/gpu_code.h"

#include <string.h>

typedef struct judgement {
    bool runs;
    char reason[1024];
} judgement;

static bool is_ptx(const tenon_gpu_code *code) {
    return strncmp(code->target, "compute", strlen("compute")) == 0;
}

/* A few stray entries for an old GPU do not make a whole library run on it. */
static bool is_scarce(const code_list *code, const tenon_gpu_info *gpu) {
    size_t suitable = 0, most = 0, index;
    for (const tenon_gpu_code *kind = code->kinds; kind < code->kinds + code->count; kind++) {
        suitable += tenon_gpu_code_choose(kind, 1, gpu, &index) == TENON_OK ? kind->count : 0;
        most = kind->count > most ? kind->count : most;
    }
    return suitable * 50 < most;
}

/* One library without code for the GPU is enough to break a program, so each is judged alone. */
static judgement judge(const code_survey *survey, const tenon_gpu_info *gpu) {
    judgement said = {false, "there is no GPU code"};
    size_t judged = 0, failed = 0, index = 0;
    const binary *culprit = NULL, *scarce = NULL;
    for (const binary *file = survey->binaries; file; file = file->next) {
        if (*file->damage) {
            snprintf(said.reason, sizeof said.reason, "%s is damaged or unreadable", file->path);
            return said;
        }
        judged++;
        if (tenon_gpu_code_choose(file->code.kinds, file->code.count, gpu, &index) != TENON_OK)
            culprit = failed++ ? culprit : file;
        else if (is_scarce(&file->code, gpu))
            scarce = file;
    }
    const code_list *code = culprit ? &culprit->code : &survey->all;
    said.runs = tenon_gpu_code_choose(code->kinds, code->count, gpu, &index) == TENON_OK;
    if (said.runs)
        snprintf(said.reason, sizeof said.reason, "it has %s%s%s%s", code->kinds[index].target,
                 is_ptx(&code->kinds[index]) ? ", PTX that the driver compiles at first use" : "",
                 scarce ? "; but expect gaps, as very little suits this GPU in " : "",
                 scarce ? scarce->path : "");
    else if (judged > 1 && culprit)
        snprintf(said.reason, sizeof said.reason, "%zu of the %zu libraries cannot; in %s, %s",
                 failed, judged, culprit->path, tenon_last_error());
    else
        snprintf(said.reason, sizeof said.reason, "%s", tenon_last_error());
    return said;
}

static void print_kinds(const char *heading, const code_list *code, bool ptx) {
    int printed = 0;
    for (const tenon_gpu_code *kind = code->kinds; kind < code->kinds + code->count; kind++)
        if (is_ptx(kind) == ptx)
            printf("%s%s (%zu)", printed++ ? ", " : heading, kind->target, kind->count);
    printf("%s%s\n", printed ? "" : heading, printed ? "" : "none");
}

static void print_text(const code_survey *survey, const tenon_diagnosis *machine) {
    for (const binary *file = survey->binaries; file; file = file->next) {
        print_name(stdout, file->path);
        if (*file->damage) {
            printf("\n  DAMAGED  %s\n", file->damage);
            continue;
        }
        print_kinds("\n  cubins   ", &file->code, false);
        print_kinds("  PTX      ", &file->code, true);
    }
    if (!survey->binaries)
        printf("No GPU code, in %zu ELF or PE file%s.\n", survey->files_seen,
               survey->files_seen == 1 ? "" : "s");
    if (machine->gpu_count == 0 && survey->all.count)
        puts("\nThere is no NVIDIA GPU to judge it for; --machine FILE takes those of a saved "
             "report.");
    for (size_t i = 0; i < machine->gpu_count; i++) {
        const tenon_gpu_info *gpu = machine->gpus[i];
        judgement said = judge(survey, gpu);
        printf("%s%s on ", i ? "" : "\n",
               said.runs         ? "Runs"
               : gpu->capability ? "Does not run"
                                 : "May not run");
        print_name(stdout, gpu->name);
        printf(" (capability %s): ", gpu->capability ? gpu->capability : "unknown");
        print_name(stdout, said.reason);
        putchar('\n');
    }
}

static void print_json_kinds(const code_list *code) {
    for (int ptx = 0; ptx < 2; ptx++) {
        int printed = 0;
        fputs(ptx ? "], \"ptx\": [" : "\"cubins\": [", stdout);
        for (const tenon_gpu_code *kind = code->kinds; kind < code->kinds + code->count; kind++)
            if (is_ptx(kind) == ptx)
                print_json_text(printed++ ? ", " : "", kind->target);
    }
    fputs("],\n   \"counts\": {", stdout);
    for (size_t i = 0; i < code->count; i++)
        printf("%s\"%s\": %zu", i ? ", " : "", code->kinds[i].target, code->kinds[i].count);
    putchar('}');
}

static void print_json(const code_survey *survey, const tenon_diagnosis *machine) {
    putchar('{');
    print_json_kinds(&survey->all);
    fputs(",\n \"files\": [", stdout);
    for (const binary *file = survey->binaries; file; file = file->next) {
        print_json_text("\n  {\"path\": ", file->path);
        print_json_text(", \"damage\": ", *file->damage ? file->damage : NULL);
        fputs(",\n   ", stdout);
        print_json_kinds(&file->code);
        fputs(file->next ? "}," : "}", stdout);
    }
    fputs("],\n \"runs_on\": [", stdout);
    for (size_t i = 0; i < machine->gpu_count; i++) {
        judgement said = judge(survey, machine->gpus[i]);
        print_json_text(i ? ",\n  {\"name\": " : "\n  {\"name\": ", machine->gpus[i]->name);
        print_json_text(", \"capability\": ", machine->gpus[i]->capability);
        printf(", \"runs\": %s", json_bool(said.runs));
        print_json_text(", \"reason\": ", said.reason);
        putchar('}');
    }
    puts("]}");
}

static exit_status complain_of_damage(const code_survey *survey) {
    for (const binary *file = survey->binaries; file; file = file->next)
        if (*file->damage)
            return complain(STATUS_FAILURE, "%s is damaged or unreadable: %s", file->path,
                            file->damage);
    return STATUS_SUCCESS;
}

exit_status inspect_gpu_code(const char *path, const char *machine_path, bool json) {
    examined_machine machine;
    exit_status status = examine_machine(machine_path, NULL, &machine);
    if (status)
        return status;
    code_survey survey = {0};
    survey_gpu_code(path, &survey);
    if (!survey.out_of_memory)
        (json ? print_json : print_text)(&survey, machine.diagnosis);
    status = survey.out_of_memory ? complain(STATUS_FAILURE, "out of memory")
                                  : complain_of_damage(&survey);
    free_code_survey(&survey);
    tenon_diagnosis_free(machine.diagnosis);
    return status;
}
