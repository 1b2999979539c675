/* What a reader has to say, kept for its caller to print. */
#ifndef TENON_TOOLS_TENON_REMARK_H
#define TENON_TOOLS_TENON_REMARK_H

#include "tools/common/messages.h"

/* Starts zeroed. What does not fit is cut. */
typedef struct remark {
    char text[4096];
} remark;

void add_remark(remark *said, const char *format, ...) TOOL_PRINTF(2);
/* Puts "subject: " before the text. */
void attribute_remark(remark *said, const char *subject);

/* Replaces the text with the cause of a failure, and yields false. */
#define refuse(said, ...) ((said)->text[0] = '\0', add_remark(said, __VA_ARGS__), false)

#endif
