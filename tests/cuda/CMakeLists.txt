# tests/python/test_cuda.py runs these programs under the rig.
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

# It reads its command line and its inputs with the code of the `tenon` command.
add_executable(cuda_replay replay_model.c "$<FILTER:$<TARGET_OBJECTS:tenon_cli>,EXCLUDE,/main[.]c>")
target_link_libraries(cuda_replay PRIVATE tenon_tools tenon_static
    $<TARGET_NAME_IF_EXISTS:deps::zlib>)
add_dependencies(cuda_replay tenon_cli)

foreach(program cuda_suite cuda_replay)
    add_dependencies(${program} tenon_plugins)
    set_target_properties(${program} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endforeach()

if(EXISTS "${TENON_CUDART_INCLUDE}/nvtx3")
    add_library(nvtx_listener MODULE nvtx_listener.c)
    target_include_directories(nvtx_listener SYSTEM PRIVATE "${TENON_CUDART_INCLUDE}")
    set_target_properties(nvtx_listener PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
endif()
