# tests/FOLDER/test_NAME.c becomes the program build/tests/test_FOLDER_NAME and the CTest test
# FOLDER/NAME. It links the static core, tests/support and the other C files of its folder.
# A name that ends in _posix.c is left out on Windows.

tenon_find_library(cmocka HEADER cmocka.h LIBRARY cmocka PACKAGE libcmocka-dev)
if(NOT TARGET deps::cmocka)
    message(FATAL_ERROR "The C tests need cmocka, which could not be found or fetched")
endif()
get_target_property(cmocka_folder deps::cmocka IMPORTED_LOCATION)
cmake_path(GET cmocka_folder PARENT_PATH cmocka_folder)

add_library(tenon_test_base INTERFACE)
target_compile_definitions(tenon_test_base INTERFACE "_GNU_SOURCE=")
target_link_libraries(tenon_test_base INTERFACE $<TARGET_NAME_IF_EXISTS:tenon_tools>
    $<TARGET_NAME_IF_EXISTS:tenon_static> tenon_internal deps::cmocka)
if(MINGW)
    target_compile_options(tenon_test_base INTERFACE
        -Wno-pedantic "SHELL:-include tests/support/posix_on_windows.h")
    target_link_libraries(tenon_test_base INTERFACE pthread)
endif()

# Sets <out> to a library of the folder's C files that are not tests, or to <base> if it has none.
# A folder with a CMakeLists.txt decides for itself what to do with such files.
function(tenon_test_helpers out folder base)
    string(MAKE_C_IDENTIFIER "tenon_helpers_${folder}" target)
    if(NOT TARGET ${target})
        tenon_glob_sources(sources tests/${folder}/*.c)
        list(FILTER sources EXCLUDE REGEX "/test_[^/]*$")
        if(sources AND folder AND NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
            add_library(${target} STATIC ${sources})
            target_link_libraries(${target} PUBLIC ${base})
        else()
            set(target ${base})
        endif()
    endif()
    set(${out} ${target} PARENT_SCOPE)
endfunction()

function(tenon_add_test source support)
    file(RELATIVE_PATH path "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
    cmake_path(GET path PARENT_PATH folder)
    string(REGEX REPLACE "test_([^/]*)\\.c$" "\\1" name "${path}")
    string(REPLACE _posix "" name "${name}")
    string(MAKE_C_IDENTIFIER "test_${name}" target)
    tenon_test_helpers(helpers "${folder}" ${support})

    add_executable(${target} "${source}" $<$<BOOL:${TENON_SANITIZE}>:asan_options.c>)
    target_link_libraries(${target} PRIVATE ${helpers})
    add_dependencies(${target} tenon_plugins)
    # From here the core finds the plugins in ../lib. On Windows they are in bin, with the tests.
    if(NOT WIN32)
        set_target_properties(${target} PROPERTIES
            RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests" INSTALL_RPATH "${cmocka_folder}")
    endif()

    if(folder STREQUAL "kernels" AND TENON_X86)
        foreach(isa avx512 avx2 baseline)
            add_test(NAME ${name}/${isa} COMMAND ${target})
            set_tests_properties(${name}/${isa} PROPERTIES ENVIRONMENT TENON_MAX_ISA=${isa})
        endforeach()
    else()
        add_test(NAME ${name} COMMAND ${target})
    endif()
endfunction()

tenon_test_helpers(support support tenon_test_base)
tenon_glob_sources(test_sources tests/test_*.c)
foreach(source IN LISTS test_sources)
    tenon_add_test("${source}" ${support})
endforeach()

# The other folders serve tests/python, which runs only what this machine can.
if(CMAKE_CROSSCOMPILING)
    add_subdirectory(embedding)
    add_subdirectory(rig)
else()
    tenon_add_subdirectories(*)
endif()
