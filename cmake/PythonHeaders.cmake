# Debian and Ubuntu ship Python's headers apart from Python. Where they are missing, this unpacks
# them and points FindPython at them.

find_package(Python QUIET COMPONENTS Interpreter)
if(NOT Python_Interpreter_FOUND)
    return()
endif()
execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import numpy, sysconfig; print(sysconfig.get_path('include'))"
    OUTPUT_VARIABLE own_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT own_headers MATCHES "^/usr/include/" OR EXISTS "${own_headers}/Python.h")
    return()
endif()

set(python_name python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
tenon_unpack_package(lib${python_name}-dev)
if(EXISTS "${TENON_UNPACKED_PREFIX}/include/${python_name}/Python.h")
    set(Python_INCLUDE_DIR "${TENON_UNPACKED_PREFIX}/include/${python_name}")
    # Their pyconfig.h includes a file for each architecture from here.
    include_directories(SYSTEM "${TENON_UNPACKED_PREFIX}/include")
endif()
