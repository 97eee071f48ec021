cmake_minimum_required(VERSION 3.18)
project(c2v LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(NATIVE fdcomp/native)
add_library(codecs STATIC ${NATIVE}/frame.cpp ${NATIVE}/rvl.cpp)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_fdcomp NO_EXTRAS ${NATIVE}/module.cpp)
target_link_libraries(_fdcomp PRIVATE codecs)

# At the top level, because a checkout's fdcomp/ folder would hide a module inside the package.
install(TARGETS _fdcomp DESTINATION .)
