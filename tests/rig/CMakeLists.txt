# Stand-ins for NVIDIA's libraries, in build/rig. They are never installed.

# For tests/ports, the driver and NVML as DLLs that need no other file.
function(tenon_add_stand_in_dll name source)
    add_library(rig_${name} MODULE ${source} machine.c)
    set_target_properties(rig_${name} PROPERTIES
        PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/rig")
    target_include_directories(rig_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_options(rig_${name} PRIVATE -Wno-missing-prototypes)
    target_link_libraries(rig_${name} PRIVATE pthread)
endfunction()

if(MINGW)
    tenon_add_stand_in_dll(nvcuda driver.c)
    tenon_add_stand_in_dll(nvml nvml.c)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_custom_target(tenon_rig ALL)

# tenon_add_stand_in(<target> <file name without lib and .so> <major version> <source>...)
function(tenon_add_stand_in target name version)
    add_library(${target} SHARED ${ARGN})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} SOVERSION ${version} C_VISIBILITY_PRESET default
        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/rig" INSTALL_RPATH "${PROJECT_BINARY_DIR}/rig")
    target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
    target_compile_options(${target} PRIVATE
        "$<$<COMPILE_LANGUAGE:C>:-Wno-missing-prototypes;-Wno-enum-conversion>")
    target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE=>)
    add_dependencies(tenon_rig ${target})
endfunction()

tenon_add_stand_in(rig_machine rig_machine 1 machine.c)
tenon_add_stand_in(rig_system rig_system 1 system.c)
tenon_add_stand_in(rig_driver cuda 1 driver.c)
tenon_add_stand_in(rig_nvml nvidia-ml 1 nvml.c)
target_link_libraries(rig_driver PRIVATE rig_machine)
target_link_libraries(rig_nvml PRIVATE rig_machine)

# Where NVIDIA's header is installed, the compiler checks a stand-in against it.
function(tenon_check_against_header target header definition)
    find_program(nvcc nvcc NO_CACHE)
    cmake_path(GET nvcc PARENT_PATH nvcc_folder)
    find_path(header_folder ${header} HINTS "${nvcc_folder}/../include" NO_CACHE)
    if(header_folder)
        target_sources(${target} PRIVATE constants.c)
        target_compile_definitions(${target} PRIVATE ${definition})
        target_include_directories(${target} SYSTEM PRIVATE "${header_folder}")
        target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include")
    endif()
endfunction()

tenon_check_against_header(rig_driver cuda.h RIG_CUDA_HEADER)
tenon_check_against_header(rig_nvml nvml.h RIG_NVML_HEADER)

if(TENON_NVCC)
    include(Toolkit.cmake)
endif()
