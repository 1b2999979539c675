/* The only way in which the library speaks unasked. */
#ifndef TENON_RUNTIME_BASE_LOG_H
#define TENON_RUNTIME_BASE_LOG_H

#include "runtime/base/error.h"

void tn_log(tenon_log_level level, const char *format, ...) TN_PRINTF(2);
/* For a message of any length. */
void tn_log_text(tenon_log_level level, const char *message);
void tn_log_set_callback(tenon_log_callback callback, void *user);

#endif
