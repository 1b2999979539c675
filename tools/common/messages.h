/* How the commands report, and how they end. */
#ifndef TENON_TOOLS_COMMON_MESSAGES_H
#define TENON_TOOLS_COMMON_MESSAGES_H

#include <tenon/tenon.h>

#include <stdbool.h>
#include <stdio.h>

#if defined(__MINGW32__) && !defined(__clang__)
#define TOOL_PRINTF(position) __attribute__((format(gnu_printf, position, (position) + 1)))
#elif defined(__GNUC__)
#define TOOL_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#else
#define TOOL_PRINTF(position)
#endif

typedef enum exit_status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
    STATUS_NO_DEVICE = 3 /* a device was required and cannot serve */
} exit_status;

/* What each message on stderr starts with. The text is not copied. */
void set_program_name(const char *name);

/* Writes a line on stderr, safe for a terminal, and returns `status`: with STATUS_SUCCESS the line
 * is a mere note. */
exit_status complain(exit_status status, const char *format, ...) TOOL_PRINTF(2);
/* Complains with tenon_last_error() unless `status` is TENON_OK. */
exit_status check_call(tenon_status status);

/* Both spell control characters, and bytes that are not UTF-8, as \xNN, so that text from a file
 * cannot steer the terminal. print_lines lets line breaks through. */
void print_name(FILE *stream, const char *name);
void print_lines(FILE *stream, const char *text);
/* In quotes. Bytes that are not UTF-8 become U+FFFD. */
void print_json_string(FILE *stream, const char *text);

/* The length of the UTF-8 character at `text`; 0 if it is malformed. */
int utf8_length(const char *text);
/* Whether the character at `text` is a C0 or C1 control. */
bool is_control(const char *text);

/* The status to leave main with: a success becomes a failure if stdout could not be written. */
exit_status finish_output(exit_status status);

#endif
