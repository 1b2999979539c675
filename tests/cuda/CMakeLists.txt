# tests/python/test_cuda.py runs this under the rig.
# So does `make test-gpu`, on a machine that may lack cmocka and so builds no other test.
if(NOT TARGET tenon_helpers_kernels)
    tenon_glob_sources(sources tests/kernels/*.c)
    list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
    add_library(tenon_helpers_kernels STATIC ${sources})
    target_compile_definitions(tenon_helpers_kernels PUBLIC "_GNU_SOURCE=")
    target_link_libraries(tenon_helpers_kernels PUBLIC tenon_static)
endif()

add_executable(cuda_suite run_suite.c)
target_link_libraries(cuda_suite PRIVATE tenon_helpers_kernels)
add_dependencies(cuda_suite tenon_plugins)
set_target_properties(cuda_suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

if(EXISTS "${TENON_CUDART_INCLUDE}/nvtx3")
    add_library(nvtx_listener MODULE nvtx_listener.c)
    target_include_directories(nvtx_listener SYSTEM PRIVATE "${TENON_CUDART_INCLUDE}")
    set_target_properties(nvtx_listener PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
