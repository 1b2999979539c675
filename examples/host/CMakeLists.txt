cmake_minimum_required(VERSION 3.22)
project(host C)

find_package(tenon 0.1 REQUIRED)

add_executable(host main.c)
target_link_libraries(host PRIVATE tenon::tenon)

add_executable(static_host main.c)
target_link_libraries(static_host PRIVATE tenon::static)
