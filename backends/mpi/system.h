/* What the MPI plugin asks of the operating system. */
#ifndef TENON_BACKENDS_MPI_SYSTEM_H
#define TENON_BACKENDS_MPI_SYSTEM_H

void mpi_pause_briefly(void);
long mpi_process_id(void);

#endif
