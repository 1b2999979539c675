#include "tools/tenon/progress.h"

#include "tools/tenon/system.h"

static const double quiet_seconds = 0.5, seconds_between_updates = 0.1;

static double next_update;
static int shown_width;

void show_progress(const char *what, int count, int total) {
    double now = monotonic_seconds();
    if (next_update == 0)
        next_update = now + quiet_seconds;
    if (now < next_update)
        return;
    next_update = now + seconds_between_updates;
    if (is_terminal(stderr))
        shown_width = total ? fprintf(stderr, "\r%s %d of %d", what, count, total)
                            : fprintf(stderr, "\r%s %d", what, count);
}

void end_progress(void) {
    if (shown_width > 0)
        fprintf(stderr, "\r%*s\r", shown_width, "");
    shown_width = 0;
    next_update = 0;
}
