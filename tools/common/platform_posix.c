#include "tools/common/platform.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void prepare_process(int *argc, char ***argv) {
    (void)argc, (void)argv;
    /* Makes a file that outgrows its limit an error, and not the end of the process. */
    signal(SIGXFSZ, SIG_IGN);
}

bool is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

void write_text(FILE *stream, const char *text, size_t size) {
    fwrite(text, 1, size, stream);
}

FILE *open_file(const char *path, const char *mode) {
    return fopen(path, mode);
}

const char *read_variable(const char *name) {
    return getenv(name);
}

void write_variable(const char *name, const char *value) {
    setenv(name, value, 1);
}

void name_host(char *name, size_t capacity) {
    memset(name, 0, capacity);
    if (gethostname(name, capacity - 1) != 0 && !*name)
        snprintf(name, capacity, "unknown");
}
