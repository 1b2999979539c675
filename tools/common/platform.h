/* What both commands need of the operating system. All text is UTF-8. */
#ifndef TENON_TOOLS_COMMON_PLATFORM_H
#define TENON_TOOLS_COMMON_PLATFORM_H

#include <stdbool.h>
#include <stdio.h>

#ifdef _WIN32
#define ON_WINDOWS 1
#else
#define ON_WINDOWS 0
#endif

/* The first call of main. It may replace the arguments, and does not return in a process that
 * run_apart has started. */
void prepare_process(int *argc, char ***argv);

bool is_terminal(FILE *stream);
/* For whole characters that may not be ASCII, which stdio garbles in a Windows console. */
void write_text(FILE *stream, const char *text, size_t size);

/* A failure leaves its cause in errno. */
FILE *open_file(const char *path, const char *mode);
/* As getenv. */
const char *read_variable(const char *name);
void write_variable(const char *name, const char *value);
void name_host(char *name, size_t capacity);

#endif
