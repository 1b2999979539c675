# libtenon: compiled once, linked as the shared library and as the archive that the C tests use.

find_package(OpenMP REQUIRED COMPONENTS C)

# What code inside the project needs to use the internal headers.
add_library(tenon_internal INTERFACE)
target_include_directories(tenon_internal INTERFACE
    "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(tenon_internal INTERFACE TENON_VERSION_STRING="${PROJECT_VERSION}")
target_link_libraries(tenon_internal INTERFACE
    OpenMP::OpenMP_C ${CMAKE_DL_LIBS} $<$<NOT:$<BOOL:${MSVC}>>:m>)

tenon_glob_sources(core_sources runtime/*.c ops/*.c backends/common/*.c backends/reference/*.c
    backends/simd/*.c backends/cuda/support.c diagnosis/*.c api/*.c)
if(NOT core_sources)
    return()
endif()

add_library(tenon_objects OBJECT ${core_sources})
target_compile_definitions(tenon_objects PRIVATE TENON_BUILDING_LIBRARY)
target_link_libraries(tenon_objects PRIVATE tenon_internal)

add_library(tenon SHARED $<TARGET_OBJECTS:tenon_objects>)
target_include_directories(tenon INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(tenon PRIVATE tenon_internal)
set_target_properties(tenon PROPERTIES INSTALL_RPATH "$ORIGIN")
tenon_forbid_undefined_symbols(tenon)

add_library(tenon_static STATIC $<TARGET_OBJECTS:tenon_objects>)
target_link_libraries(tenon_static PUBLIC tenon_internal)
if(NOT MSVC) # There the name belongs to the DLL's import library.
    set_target_properties(tenon_static PROPERTIES OUTPUT_NAME tenon)
endif()

install(TARGETS tenon RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(DIRECTORY include/tenon DESTINATION include)
