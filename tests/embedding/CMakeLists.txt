# These tests share the runtime tests' checks and their writer of ONNX files.

add_library(tenon_helpers_embedding STATIC subject.c)
target_link_libraries(tenon_helpers_embedding PUBLIC tenon_helpers_runtime)

tenon_glob_sources(sources tests/embedding/test_*.c)
foreach(source IN LISTS sources)
    string(REGEX REPLACE ".*/test_(.*)\\.c$" "test_embedding_\\1" target "${source}")
    string(REPLACE _posix "" target ${target})
    target_link_libraries(${target} PRIVATE tenon_helpers_embedding)
endforeach()

if(NOT WIN32)
    target_link_options(test_embedding_thread_count PRIVATE
        LINKER:--wrap=tn_file_read_text LINKER:--wrap=sched_getaffinity)
endif()
