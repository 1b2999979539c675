#include "tools/check/check.h"
#include "tools/common/messages.h"
#include "tools/tenon/commands.h"
#include "tools/tenon/system.h"

#include <string.h>

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"run", run_command, "Run a model once and show or save its outputs"},
    {"bench", bench_command, "Time a model"},
    {"plan", plan_command, "Show where each node of a model would run"},
    {"inspect", inspect_command,
     "Show a model's inputs, outputs and ops, or the GPU code in a library or wheel"},
    {"devices", devices_command, "List the devices"},
    {"check", run_check_main, "Check that tenon works on this machine, as run_check does"},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_usage(FILE *stream) {
    fputs("Usage: tenon COMMAND [ARGUMENT]...\n\n", stream);
    for (int i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].help);
    fputs("\n`tenon COMMAND --help` lists its options; `tenon --version` gives the version.\n",
          stream);
}

static void log_to_stderr(void *user, tenon_log_level level, const char *message) {
    (void)user;
    if (level == TENON_LOG_WARNING)
        fputs("tenon: warning: ", stderr);
    print_lines(stderr, message);
    fputc('\n', stderr);
}

static int dispatch(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : NULL;
    for (int i = 0; name && i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].main(argc - 1, argv + 1);
    if (name && strcmp(name, "--version") == 0) {
        printf("tenon %s\n", tenon_version());
        return STATUS_SUCCESS;
    }
    if (name && (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)) {
        print_usage(stdout);
        return STATUS_SUCCESS;
    }
    if (name)
        complain(STATUS_USAGE, "unknown command \"%s\"", name);
    print_usage(stderr);
    return STATUS_USAGE;
}

int main(int argc, char **argv) {
    prepare_process(&argc, &argv);
    tenon_set_log_callback(log_to_stderr, NULL);
    return finish_output(dispatch(argc, argv));
}
