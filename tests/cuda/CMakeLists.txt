# tests/python/test_cuda.py runs this under the rig.
add_executable(cuda_suite run_suite.c)
target_link_libraries(cuda_suite PRIVATE tenon_helpers_kernels)
add_dependencies(cuda_suite tenon_plugins)
set_target_properties(cuda_suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
