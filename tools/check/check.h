/* run_check, which is also `tenon check`. */
#ifndef TENON_TOOLS_CHECK_CHECK_H
#define TENON_TOOLS_CHECK_CHECK_H

/* Returns the exit status. Call it before anything else in the process has run a model. */
int run_check_main(int argc, char **argv);

#endif
