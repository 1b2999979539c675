# libtenon_cuda<major>, built whenever nvcc is found. nvcc compiles one file, so a plain command
# does for it and configuring stays quick.

option(TENON_WITH_CUDA "Build the CUDA plugin if nvcc is found" ON)
set(TENON_CUDA_ARCHITECTURES "" CACHE STRING
    "Capabilities to compile for, such as 80;90. Empty for all that nvcc knows")
if(NOT TENON_WITH_CUDA)
    return()
endif()

find_program(TENON_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
    PATH_SUFFIXES bin)
if(NOT TENON_NVCC)
    message(STATUS "Building without the CUDA backend: there is no nvcc")
    return()
endif()
execute_process(COMMAND "${TENON_NVCC}" --version OUTPUT_VARIABLE banner)
if(NOT banner MATCHES "release (([0-9]+)\\.[0-9]+)" OR CMAKE_MATCH_2 LESS 11)
    message(WARNING "Building without the CUDA backend: ${TENON_NVCC} is not of CUDA 11 or later")
    return()
endif()
set(version ${CMAKE_MATCH_1})
set(major ${CMAKE_MATCH_2})

# The layouts of a toolkit, of a conda environment and of NVIDIA's pip packages.
file(REAL_PATH "${TENON_NVCC}" nvcc_file)
cmake_path(GET nvcc_file PARENT_PATH toolkit)
cmake_path(GET toolkit PARENT_PATH toolkit)
find_program(TENON_CUDA_PYTHON NAMES "${Python_EXECUTABLE}" python3 python)
execute_process(COMMAND "${TENON_CUDA_PYTHON}" -c "import nvidia; print(*nvidia.__path__, sep=';')"
    OUTPUT_VARIABLE pip_folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(GLOB prefixes "${toolkit}/targets/*")
list(PREPEND prefixes "${toolkit}")
foreach(folder IN LISTS pip_folders)
    list(APPEND prefixes "${folder}/cu${major}" "${folder}/cublas" "${folder}/cudnn")
endforeach()

find_path(TENON_CUDART_INCLUDE cuda_runtime_api.h HINTS ${prefixes} PATH_SUFFIXES include)
find_path(TENON_CUBLAS_INCLUDE cublasLt.h HINTS ${prefixes} PATH_SUFFIXES include)
find_path(TENON_CUDNN_INCLUDE cudnn_graph.h HINTS ${prefixes} ENV CONDA_PREFIX
    PATH_SUFFIXES include)
find_library(TENON_CUDART_LIBRARY NAMES cudart libcudart.so.${major} NAMES_PER_DIR
    HINTS ${prefixes} PATH_SUFFIXES lib64 lib lib/x64)
find_library(TENON_CUBLASLT_LIBRARY NAMES cublasLt libcublasLt.so.${major} NAMES_PER_DIR
    HINTS ${prefixes} PATH_SUFFIXES lib64 lib lib/x64)
foreach(part CUDART_INCLUDE CUBLAS_INCLUDE CUDART_LIBRARY CUBLASLT_LIBRARY)
    if(NOT TENON_${part})
        message(WARNING "Building without the CUDA backend: TENON_${part} was not found")
        return()
    endif()
endforeach()

set(architectures ${TENON_CUDA_ARCHITECTURES})
if(NOT architectures AND version VERSION_LESS 11.5)
    set(architectures 35 50 60 70 80)
endif()
if(architectures)
    list(GET architectures -1 newest)
    list(TRANSFORM architectures REPLACE "^(.+)$" "-gencode=arch=compute_\\1,code=sm_\\1")
    list(APPEND architectures -gencode=arch=compute_${newest},code=compute_${newest})
else()
    set(architectures -arch=all-major)
endif()

# Without exceptions and guarded statics, the object needs no C++ library.
if(NOT MSVC)
    set(host_flags -Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics)
endif()
if(CMAKE_C_COMPILER_LAUNCHER MATCHES "ccache$")
    set(launcher ${CMAKE_C_COMPILER_LAUNCHER})
endif()
set(kernels "${CMAKE_CURRENT_BINARY_DIR}/launch${CMAKE_C_OUTPUT_EXTENSION}")
file(GLOB device_headers CONFIGURE_DEPENDS device/*)
add_custom_command(OUTPUT "${kernels}"
    COMMAND ${launcher} "${TENON_NVCC}" -O3 -std=c++17 -Wno-deprecated-gpu-targets ${architectures}
        ${host_flags} -I. -Iinclude -c backends/cuda/launch.cu -o "${kernels}"
    DEPENDS launch.cu launch.h functions.h ${device_headers}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Compiling the kernels with CUDA ${version}" VERBATIM)

tenon_glob_sources(sources backends/cuda/*.c)
set(includes "${TENON_CUDART_INCLUDE}" "${TENON_CUBLAS_INCLUDE}")
if(TENON_CUDNN_INCLUDE)
    list(APPEND includes "${TENON_CUDNN_INCLUDE}")
    list(FILTER sources EXCLUDE REGEX "/convolution_absent\\.c$")
else()
    list(FILTER sources EXCLUDE REGEX "/(convolution|cudnn_calls)\\.c$")
    message(WARNING "Without cuDNN 9's headers, the CUDA backend leaves convolutions to the CPU")
endif()

# The core loads these two libraries by their paths before the plugin, which so needs no path.
tenon_add_plugin(cuda${major} SOURCES ${sources} "${kernels}"
    LIBRARIES "${TENON_CUDART_LIBRARY}" "${TENON_CUBLASLT_LIBRARY}" ${CMAKE_DL_LIBS})
target_include_directories(tenon_cuda${major} SYSTEM PRIVATE ${includes})
