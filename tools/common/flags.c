#include "tools/common/flags.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { HELP_COLUMN = 28 };

/* The flags of both tables in turn; NULL past the last. */
static const flag *flag_at(const command_line *line, size_t index) {
    const flag *const tables[] = {line->flags, line->shared_flags};
    for (size_t t = 0; t < 2; t++)
        for (const flag *entry = tables[t]; entry && entry->name; entry++)
            if (index-- == 0)
                return entry;
    return NULL;
}

static const flag *find_flag(const command_line *line, const char *name, size_t length) {
    const flag *entry;
    for (size_t i = 0; (entry = flag_at(line, i)); i++)
        if (strlen(entry->name) == length && memcmp(entry->name, name, length) == 0)
            return entry;
    return NULL;
}

static void print_flag_help(const char *name, const char *placeholder, const char *help) {
    int width = printf("  %s %s", name, placeholder ? placeholder : "");
    printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", help);
}

static void print_help(const command_line *line) {
    printf("Usage: %s", line->name);
    if (line->operand_name)
        printf(" %s", line->operand_name);
    printf(" [OPTION]...\n%s\n\n", line->summary);
    const flag *entry;
    for (size_t i = 0; (entry = flag_at(line, i)); i++)
        print_flag_help(entry->name, entry->placeholder, entry->help);
    print_flag_help("--help", NULL, "Show this help");
}

static exit_status store_count(const flag *entry, const char *value) {
    char *end;
    long long count = strtoll(value, &end, 10);
    if (*end || count < 1 || count > INT_MAX)
        return complain(STATUS_USAGE, "%s takes a whole number from 1 up, not \"%s\"", entry->name,
                        value);
    *entry->count = (int)count;
    return STATUS_SUCCESS;
}

static exit_status append(flag_list *list, const char *value) {
    const char **items = realloc(list->items, (list->count + 1) * sizeof *items);
    if (!items)
        return complain(STATUS_FAILURE, "out of memory");
    items[list->count++] = value;
    list->items = items;
    return STATUS_SUCCESS;
}

/* Takes the flag at argv[*position], and moves on to its value if that is the next argument. */
static exit_status take_flag(const command_line *line, int argc, char **argv, int *position) {
    const char *argument = argv[*position];
    size_t length = strcspn(argument, "=");
    const char *value = argument[length] ? argument + length + 1 : NULL;
    const flag *entry = find_flag(line, argument, length);
    if (!entry)
        return complain(STATUS_USAGE, "unknown option %.*s", (int)length, argument);
    if (entry->on) {
        *entry->on = true;
        return value ? complain(STATUS_USAGE, "%s takes no value", entry->name) : STATUS_SUCCESS;
    }
    if (!value && *position + 1 < argc && strncmp(argv[*position + 1], "--", 2) != 0)
        value = argv[++*position];
    if (!value || !*value)
        return complain(STATUS_USAGE, "%s needs a value: %s %s", entry->name, entry->name,
                        entry->placeholder);
    if (entry->count)
        return store_count(entry, value);
    if (entry->list)
        return append(entry->list, value);
    *entry->text = value;
    return STATUS_SUCCESS;
}

static exit_status take_operand(const command_line *line, const char *argument) {
    if (!line->operand || *line->operand)
        return complain(STATUS_USAGE, "unexpected argument \"%s\"", argument);
    *line->operand = argument;
    return STATUS_SUCCESS;
}

bool parse_command_line(const command_line *line, int argc, char **argv, exit_status *status) {
    set_program_name(line->name);
    *status = STATUS_SUCCESS;
    bool flags_ended = false;
    for (int i = 1; i < argc && !*status; i++) {
        if (flags_ended || argv[i][0] != '-') {
            *status = take_operand(line, argv[i]);
        } else if (strcmp(argv[i], "--") == 0) {
            flags_ended = true;
        } else if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_help(line);
            return false;
        } else if (strcmp(argv[i], "--version") == 0) {
            printf("tenon %s\n", tenon_version());
            return false;
        } else {
            *status = take_flag(line, argc, argv, &i);
        }
    }
    if (!*status && line->operand && !*line->operand)
        *status = complain(STATUS_USAGE, "%s is missing", line->operand_name);
    if (*status == STATUS_USAGE)
        fprintf(stderr, "See `%s --help`.\n", line->name);
    return !*status;
}

void free_command_line(const command_line *line) {
    const flag *entry;
    for (size_t i = 0; (entry = flag_at(line, i)); i++) {
        if (entry->list) {
            free(entry->list->items);
            *entry->list = (flag_list){0};
        }
    }
}
