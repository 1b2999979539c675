# The loops that Python is too slow to time. Built only on request.
add_library(tenon_bench_loops MODULE loops.c)
set_target_properties(tenon_bench_loops PROPERTIES EXCLUDE_FROM_ALL ON C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/benchmarks")
target_compile_options(tenon_bench_loops PRIVATE -Wno-missing-prototypes)
