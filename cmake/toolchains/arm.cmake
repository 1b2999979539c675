# Linux on 64-bit Arm, with the tools that scripts/port_tools.sh has fetched.

get_filename_component(tools "${CMAKE_CURRENT_LIST_DIR}/../../.deps/ports" ABSOLUTE)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER "${tools}/bin/aarch64-linux-gnu-gcc")
set(CMAKE_SYSROOT "${tools}/arm/packages")
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_CROSSCOMPILING_EMULATOR "${tools}/bin/qemu-aarch64")

set(CMAKE_FIND_ROOT_PATH "${tools}/arm64/packages")
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(TENON_WITH_ONEDNN OFF CACHE BOOL "")
set(TENON_WITH_CUDA OFF CACHE BOOL "")
