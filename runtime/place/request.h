/* Which device each node asks for: by pattern, else by scope, else the default. */
#ifndef TENON_RUNTIME_PLACE_REQUEST_H
#define TENON_RUNTIME_PLACE_REQUEST_H

#include "runtime/place/settings.h"

/* Sets every node's `requested` and `pinned`, and marks in `matched` the rules that some node
 * matches. */
void tn_request_devices(tn_graph *graph, const tn_settings *settings, bool *matched);

/* A rule that has matched nothing may mean what a plan shows, such as "op:fc": this tries those on
 * the fused graph. The nodes that they match are left without a device. */
void tn_request_fused_devices(tn_graph *graph, const tn_settings *settings, bool *matched);

/* '*' is any text, '?' any character, and "[a-c]" or "[!a-c]" one of a set. */
bool tn_glob_matches(const char *pattern, const char *text);

#endif
