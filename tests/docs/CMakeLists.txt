add_executable(list_operators list_operators.c)
target_link_libraries(list_operators PRIVATE tenon_static tenon_internal)
add_dependencies(list_operators tenon_plugins)
set_target_properties(list_operators PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
