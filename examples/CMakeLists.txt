cmake_minimum_required(VERSION 3.16)
project(bbpflow-examples CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(PkgConfig REQUIRED)
pkg_check_modules(bbpflow REQUIRED IMPORTED_TARGET bbpflow)
add_executable(exit_figure exit_figure.cpp)
target_link_libraries(exit_figure PkgConfig::bbpflow)
