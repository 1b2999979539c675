#include "tools/check/check.h"

#include "tools/check/ranks.h"
#include "tools/common/flags.h"
#include "tools/common/platform.h"

#include <stdlib.h>
#include <string.h>

/* Says so where cmd's `set` has left its quotes, or the space before an &&, in a value. */
static void note_stray_characters(void) {
    static const char *const names[] = {
        "TENON_DEVICE",      "TENON_BACKEND", "TENON_NUM_THREADS",
        "TENON_STRICT",      "TENON_PROFILE", "TENON_LOG_PLACEMENT",
        "TENON_CPU_DEVICES", "TENON_MAX_ISA", "TENON_CHECK_TIMEOUT"};
    for (size_t i = 0; ON_WINDOWS && i < sizeof names / sizeof *names; i++) {
        const char *value = read_variable(names[i]);
        if (!value || !*value)
            continue;
        size_t start = strspn(value, "\"' "), end = strlen(value);
        while (end > start && strchr("\"' ", value[end - 1]))
            end--;
        if (start > 0 || value[end])
            complain(STATUS_SUCCESS,
                     "%s holds quotes or spaces, which `set` keeps; write `set \"%s=%.*s\"`",
                     names[i], names[i], (int)(end - start), value + start);
    }
}

static exit_status check_usage(report *r) {
    note_stray_characters();
    tenon_options options = TENON_OPTIONS_INIT;
    options.device = r->wanted;
    if (tenon_options_check(&options) != TENON_OK)
        return complain(STATUS_USAGE, "%s", tenon_last_error());
    const char *variable = read_variable("TENON_DEVICE");
    if (!r->wanted && variable && *variable)
        r->wanted = variable;
    return STATUS_SUCCESS;
}

static exit_status examine_and_check(report *r, const char *machine_path) {
    exit_status status = check_usage(r);
    r->prediction = machine_path;
    if (status || (status = examine_machine(machine_path, r->wanted, &r->machine)))
        return status;
    const tenon_diagnosis *diagnosis = r->machine.diagnosis;
    if (r->gpu_required && !is_gpu(diagnosis->device) && !diagnosis->problem)
        return complain(STATUS_USAGE, "--require-gpu does not go with the device %s", r->wanted);
    run_checks(r);
    conclude(r);
    return STATUS_SUCCESS;
}

int run_check_main(int argc, char **argv) {
    report *r = calloc(1, sizeof *r);
    if (!r)
        return complain(STATUS_FAILURE, "out of memory");
    const char *machine_path = NULL;
    bool verbose = false, json = false;
    const flag flags[] = {
        {"--device", "D", "Check this device, and no other GPU", .text = &r->wanted},
        {"--require-gpu", NULL, "Exit with 3 unless a GPU works", .on = &r->gpu_required},
        {"--machine", "FILE", "Run nothing; predict for the machine in a saved --json report",
         .text = &machine_path},
        {"--verbose", NULL, "List the kernels too; with --json, add the plain report on stderr",
         .on = &verbose},
        {"--json", NULL, "Print JSON, with the machine's facts", .on = &json},
        {0},
    };
    const command_line line = {
        strcmp(argv[0], "check") == 0 ? "tenon check" : "run_check",
        "Checks tenon's numbers on every device and backend, and says why any GPU cannot serve.",
        .flags = flags};
    exit_status status;
    if (parse_command_line(&line, argc, argv, &status) &&
        !(status = examine_and_check(r, machine_path))) {
        bool prints = r->prediction || check_ranks(r);
        if (prints && json)
            print_json_report(r);
        else if (prints)
            print_text_report(stdout, r, verbose);
        if (prints && json && verbose)
            print_text_report(stderr, r, false);
        status = r->status;
    }
    tenon_diagnosis_free(r->machine.diagnosis);
    free(r->ranks);
    free(r);
    return status;
}
