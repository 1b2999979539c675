# libtenon_mpi, built whenever an MPI is found. It is never bundled: it must be the one whose
# launcher starts the job.

option(TENON_WITH_MPI "Build the MPI plugin if an MPI is found" ON)
if(NOT TENON_WITH_MPI OR WIN32 OR CMAKE_CROSSCOMPILING)
    return()
endif()

# The MPICH that the tests install into their virtual environment comes last.
get_filename_component(python_folder "${Python_EXECUTABLE}" DIRECTORY)
find_program(MPI_C_COMPILER mpicc HINTS ENV MPI_HOME PATHS "${python_folder}" PATH_SUFFIXES bin)
if(MPI_C_COMPILER)
    find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT MPI_C_FOUND)
    message(STATUS "Building without the MPI plugin: there is no working mpicc")
    return()
endif()
message(STATUS "Found MPI: ${MPI_C_COMPILER}")
tenon_add_plugin(mpi LIBRARIES MPI::MPI_C)
set_target_properties(tenon_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
