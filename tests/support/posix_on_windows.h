/* The POSIX calls that the C tests use and MinGW lacks. CMake puts this before each test file. */
#ifndef TENON_TESTS_SUPPORT_POSIX_ON_WINDOWS_H
#define TENON_TESTS_SUPPORT_POSIX_ON_WINDOWS_H

#include <io.h>
#include <stdlib.h>

#define setenv(name, value, overwrite) _putenv_s(name, value)
#define unsetenv(name) _putenv_s(name, "")
#define mkdtemp(pattern) (_mktemp(pattern) && mkdir(pattern) == 0 ? (pattern) : NULL)

#endif
