# The part of the rig that runs kernels. It follows the toolkit that the CUDA plugin was built with.

get_property(plugins DIRECTORY "${PROJECT_SOURCE_DIR}/backends/cuda" PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER plugins INCLUDE REGEX "^tenon_cuda[0-9]+$")
string(REPLACE tenon_cuda "" major "${plugins}")
if(NOT plugins)
    return()
endif()
enable_language(CXX)
if(major LESS 12 OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    message(WARNING "The rig runs kernels only with CUDA 12 or later, and g++")
    return()
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(rig_folder "${PROJECT_BINARY_DIR}/rig")

add_library(rig_toolkit INTERFACE)
target_include_directories(rig_toolkit INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(rig_toolkit SYSTEM INTERFACE
    "${TENON_CUDART_INCLUDE}" "${TENON_CUBLAS_INCLUDE}")
target_compile_definitions(rig_toolkit INTERFACE RIG_CUDA_MAJOR=${major})
# -O1 builds quickest. The files where the time goes ask for more.
target_compile_options(rig_toolkit INTERFACE -O1 -Wall -Wextra $<$<BOOL:${TENON_WERROR}>:-Werror>)
set_source_files_properties(gpu/grid.cpp gpu/numbers.cpp twin/hooks.cpp
    PROPERTIES COMPILE_OPTIONS -O3)

tenon_add_stand_in(rig_gpu rig_gpu 1
    gpu/call.cpp gpu/fiber.cpp gpu/grid.cpp gpu/memory.cpp gpu/numbers.cpp gpu/stream.cpp)
target_link_libraries(rig_gpu PUBLIC rig_machine rig_toolkit ${CMAKE_DL_LIBS})
target_compile_options(rig_gpu PRIVATE -fno-semantic-interposition)

# As tenon_add_stand_in. NVIDIA's libraries give each symbol their soname as its version.
function(tenon_add_toolkit_stand_in target)
    tenon_add_stand_in(${ARGV})
    target_link_libraries(${target} PRIVATE rig_gpu)
    target_link_options(${target} PRIVATE LINKER:--default-symver LINKER:-z,nodelete)
endfunction()

tenon_add_toolkit_stand_in(rig_runtime cudart ${major} libraries/runtime_device.cpp
    libraries/runtime_launch.cpp libraries/runtime_memory.cpp libraries/runtime_stream.cpp)
tenon_add_toolkit_stand_in(rig_cublaslt cublasLt ${major}
    libraries/cublaslt.cpp libraries/product.cpp)
tenon_add_toolkit_stand_in(rig_cublas cublas ${major} libraries/cublas.cpp)
target_link_libraries(rig_cublas PRIVATE rig_cublaslt)

cmake_path(GET TENON_CUDART_LIBRARY PARENT_PATH toolkit_libraries)
find_library(RIG_REAL_CUDNN libcudnn_graph.so.9
    HINTS "${TENON_CUDNN_INCLUDE}/../lib" "${TENON_CUDNN_INCLUDE}/../lib64" "${toolkit_libraries}")
if(TENON_CUDNN_INCLUDE AND RIG_REAL_CUDNN)
    tenon_add_toolkit_stand_in(rig_cudnn cudnn 9 libraries/cudnn.cpp libraries/convolution.cpp)
    target_include_directories(rig_cudnn SYSTEM PUBLIC "${TENON_CUDNN_INCLUDE}")
    target_compile_definitions(rig_cudnn PRIVATE RIG_REAL_CUDNN="${RIG_REAL_CUDNN}")
endif()

find_path(RIG_NCCL_INCLUDE nccl.h HINTS "${TENON_CUDART_INCLUDE}")
if(RIG_NCCL_INCLUDE)
    tenon_add_stand_in(rig_nccl nccl 2 libraries/nccl.cpp)
    target_include_directories(rig_nccl SYSTEM PUBLIC "${RIG_NCCL_INCLUDE}")
    target_link_libraries(rig_nccl PRIVATE rig_gpu)
endif()

add_executable(rig_list_kernels twin/list_kernels.cpp)
target_link_libraries(rig_list_kernels PRIVATE rig_runtime rig_toolkit ${CMAKE_DL_LIBS})
set_target_properties(rig_list_kernels PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" INSTALL_RPATH "${rig_folder}")
add_dependencies(rig_list_kernels rig_cublas)

# tenon_add_twin(<target of a library with kernels> <header with device code>...)
# Compiles the same kernels for the host, into rig/twins under the library's own name.
function(tenon_add_twin library)
    set(generated "${CMAKE_CURRENT_BINARY_DIR}/${library}_twin")
    set(includes ${ARGN})
    list(TRANSFORM includes REPLACE "^(.+)$" "#include \"\\1\"\n")
    string(JOIN "" includes ${includes})
    file(CONFIGURE OUTPUT "${generated}/device_code.inc" CONTENT "${includes}")
    add_custom_command(OUTPUT "${generated}/kernels.inc"
        COMMAND ${CMAKE_COMMAND} -E env "LD_LIBRARY_PATH=${rig_folder}" ASAN_OPTIONS=detect_leaks=0
            $<TARGET_FILE:rig_list_kernels> $<TARGET_FILE:${library}> "${generated}/kernels.inc"
        DEPENDS ${library} rig_list_kernels VERBATIM)

    set(twin ${library}_twin)
    add_library(${twin} MODULE twin/twin.cpp twin/hooks.cpp "${generated}/kernels.inc")
    target_include_directories(${twin} PRIVATE "${generated}" "${PROJECT_SOURCE_DIR}/include")
    target_link_libraries(${twin} PRIVATE rig_gpu)
    target_link_options(${twin} PRIVATE LINKER:--wrap=memcpy LINKER:--no-undefined)
    set_target_properties(${twin} PROPERTIES OUTPUT_NAME ${library} CXX_VISIBILITY_PRESET hidden
        LIBRARY_OUTPUT_DIRECTORY "${rig_folder}/twins" INSTALL_RPATH "${rig_folder}")
    add_dependencies(tenon_rig ${twin})
endfunction()
set_source_files_properties(twin/twin.cpp PROPERTIES COMPILE_OPTIONS
    "-O2;-g1;-fsanitize=kernel-address,alignment;-fno-strict-aliasing;-Wno-unknown-pragmas")

file(GLOB device_code CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/backends/cuda/device/*.cuh")
tenon_add_twin(tenon_cuda${major} ${device_code})

# The all-backends suite. pytest runs it in the forward order, which hides other races than this one.
add_test(NAME kernels/cuda COMMAND cuda_suite)
set_tests_properties(kernels/cuda PROPERTIES FAIL_REGULAR_EXPRESSION "rig: "
    ENVIRONMENT "LD_LIBRARY_PATH=${rig_folder};RIG_MACHINE=gpu=First\norder=reverse\nleaks=complain"
    ENVIRONMENT_MODIFICATION CUDA_VISIBLE_DEVICES=unset:)

# The subject of the rig's own tests. Only its kernels and launches need nvcc.
if(TARGET rig_cudnn AND TARGET rig_nccl)
    set(kernels "${CMAKE_CURRENT_BINARY_DIR}/planted.o")
    add_custom_command(OUTPUT "${kernels}"
        COMMAND "${TENON_NVCC}" -std=c++17 -gencode=arch=compute_80,code=sm_80 -Xcompiler=-fPIC -I.
            -c tests/rig/subject/planted.cu -o "${kernels}"
        DEPENDS subject/planted.cu subject/kernels.cuh subject/subject.hpp
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM)
    add_library(rig_subject MODULE subject/libraries.cpp "${kernels}")
    target_link_libraries(rig_subject PRIVATE rig_toolkit rig_runtime rig_cublaslt rig_cudnn rig_nccl)
    set_target_properties(rig_subject PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY "${rig_folder}" INSTALL_RPATH "${rig_folder}")
    tenon_add_twin(rig_subject tests/rig/subject/kernels.cuh)
endif()
