#include "backends/mpi/system.h"

#include <time.h>
#include <unistd.h>

void mpi_pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

long mpi_process_id(void) {
    return getpid();
}
