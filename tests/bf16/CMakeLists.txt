# The tenon command with a core that believes in bfloat16 instructions, for tests/python/test_bf16.py.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()
tenon_glob_sources(sources tools/tenon/*.c)
add_executable(tenon_claiming_bf16 claim.c ${sources})
target_link_libraries(tenon_claiming_bf16 PRIVATE tenon_tools tenon_static)
target_link_options(tenon_claiming_bf16 PRIVATE LINKER:--wrap=tn_cpu_has_bf16)
set_target_properties(tenon_claiming_bf16 PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
add_dependencies(tenon_claiming_bf16 tenon_plugins)
