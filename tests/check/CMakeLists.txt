# run_check with a core whose kernels can be broken on request, for tests/python/test_run_check.py.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()
add_executable(run_check_sabotaged sabotage.c "${PROJECT_SOURCE_DIR}/tools/run_check/main.c")
target_link_libraries(run_check_sabotaged PRIVATE tenon_tools tenon_static)
target_link_options(run_check_sabotaged PRIVATE LINKER:--wrap=tn_backend_find_kernel)
set_target_properties(run_check_sabotaged PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(run_check_sabotaged tenon_plugins)
