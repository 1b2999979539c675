/* A line on stderr that shows a long command is alive. It appears only on a terminal. */
#ifndef TENON_TOOLS_TENON_PROGRESS_H
#define TENON_TOOLS_TENON_PROGRESS_H

/* `total` is 0 if it is not known. */
void show_progress(const char *what, int count, int total);
void end_progress(void);

#endif
