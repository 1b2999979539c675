/* Command lines, described by a table that also gives the help. */
#ifndef TENON_TOOLS_COMMON_FLAGS_H
#define TENON_TOOLS_COMMON_FLAGS_H

#include "tools/common/messages.h"

#include <stdbool.h>
#include <stddef.h>

/* The values of a repeatable flag. The texts belong to argv. */
typedef struct flag_list {
    const char **items;
    size_t count;
} flag_list;

/* Exactly one of the last four is set. A value follows as `--name value` or `--name=value`. */
typedef struct flag {
    const char *name;        /* with its dashes; NULL ends a table */
    const char *placeholder; /* what the help calls the value */
    const char *help;
    bool *on;
    const char **text;
    int *count; /* a whole number from 1 up */
    flag_list *list;
} flag;

typedef struct command_line {
    const char *name; /* such as "tenon run" */
    const char *summary;
    const char *operand_name; /* of the one argument that is not a flag; NULL if there is none */
    const char **operand;
    const flag *flags;
    const flag *shared_flags; /* a second table, or NULL */
} command_line;

/* Reads argv[1] onward. False means that the command is over, with `*status`: the help, the version
 * or a usage error has been printed. */
bool parse_command_line(const command_line *line, int argc, char **argv, exit_status *status);
/* Frees the lists, whatever parse_command_line returned. */
void free_command_line(const command_line *line);

#endif
