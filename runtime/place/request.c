#include "runtime/place/request.h"

#include <string.h>

static const char *next_character(const char *text) {
    int length = tn_utf8_length(text);
    return text + (length ? length : 1);
}

/* What follows the pattern's first item if that matches the byte or character at `text`, which
 * then moves past it; else NULL. */
static const char *match_item(const char *pattern, const char **text) {
    bool negated = pattern[0] == '[' && (pattern[1] == '!' || pattern[1] == '^');
    const char *member = pattern + 1 + negated;
    const char *close = pattern[0] == '[' && *member ? strchr(member + 1, ']') : NULL;
    if (!close && *pattern != '?')
        return *pattern == *(*text)++ ? pattern + 1 : NULL;
    char letter = **text;
    *text = next_character(*text);
    if (!close)
        return pattern + 1;
    bool found = false;
    for (; member < close; member++) {
        char first = *member;
        member += member[1] == '-' && member + 2 < close ? 2 : 0;
        found = found || (letter >= first && letter <= *member);
    }
    return found != negated ? close + 1 : NULL;
}

bool tn_glob_matches(const char *pattern, const char *text) {
    /* Only the latest star ever needs to take more, so no recursion is needed. */
    const char *after_star = NULL, *star_end = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = text;
        } else if (!(pattern = *pattern ? match_item(pattern, &text) : NULL)) {
            if (!after_star)
                return false;
            pattern = after_star;
            text = star_end = next_character(star_end);
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

/* The parts of a file's node go together. */
static bool rule_matches(const tn_place_rule *rule, const tn_node *node, bool fused) {
    const char *name = node->whole && !fused ? node->whole : node->name;
    if (!tn_starts_ignoring_case(rule->pattern, "op:"))
        return strcmp(rule->pattern, name) == 0 || tn_glob_matches(rule->pattern, name);
    const char *type = rule->pattern + strlen("op:");
    return ((fused || !node->whole) && tn_equal_ignoring_case(type, node->op->name)) ||
           (node->source_op && tn_equal_ignoring_case(type, node->source_op));
}

void tn_request_devices(tn_graph *graph, const tn_settings *settings, bool *matched) {
    for (int n = 0; n < graph->node_count; n++) {
        tn_node *node = graph->nodes[n];
        tn_device *requested = &node->placement.requested;
        for (int r = 0; r < settings->rule_count; r++) {
            if (rule_matches(&settings->rules[r], node, false)) {
                node->placement.rule = r + 1;
                *requested = settings->rules[r].device;
                matched[r] = true;
            }
        }
        /* A default device leaves a file's work on its weights to folding, unless that is all the
         * file does. */
        bool is_experiment = !node->source_op || (graph->input_count == 0 && !graph->is_body);
        bool placed = requested->kind || (settings->device.kind && is_experiment);
        node->pinned = node->pinned || (placed && !node->auxiliary);
        if (!requested->kind)
            *requested = settings->device;
    }
}

void tn_request_fused_devices(tn_graph *graph, const tn_settings *settings, bool *matched) {
    for (int r = 0; r < settings->rule_count; r++) {
        if (matched[r])
            continue;
        for (int n = 0; n < graph->node_count; n++) {
            tn_node *node = graph->nodes[n];
            if (!rule_matches(&settings->rules[r], node, true))
                continue;
            matched[r] = true;
            if (node->placement.rule <= r)
                node->placement =
                    (tn_placement){.requested = settings->rules[r].device, .rule = r + 1};
        }
    }
}
