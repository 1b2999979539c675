# Takes the place of the top-level project when test_wheel.py makes a wheel: it installs what is
# built already, by the project's own rules, and so spares `make test` a second compilation.
cmake_minimum_required(VERSION 3.22)
project(tenon_prebuilt NONE)
install(SCRIPT "${TENON_BUILD_DIR}/cmake_install.cmake" ALL_COMPONENTS)
