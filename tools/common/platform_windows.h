/* What the commands' *_windows.c files share. */
#ifndef TENON_TOOLS_COMMON_PLATFORM_WINDOWS_H
#define TENON_TOOLS_COMMON_PLATFORM_WINDOWS_H

#include "tools/common/platform.h"

#include <stdbool.h>
#include <windows.h>

enum { PATH_CAPACITY = 4096 };

/* Absolute, and free of the limit of 260 characters. A failure leaves its cause in errno. */
bool widen_path(const char *path, wchar_t wide[PATH_CAPACITY]);
/* To be freed; NULL if memory runs out. */
char *narrow(const wchar_t *wide);

HANDLE handle_of(FILE *stream);

/* Returns the result of a call to Windows, having put the cause of a failure in errno. */
bool succeeded(bool result);

/* Returns only if these are not the arguments of a process that run_apart has started. */
void serve_if_apart(int argc, char **argv);

#endif
