cmake_minimum_required(VERSION 3.18)
project(c2v LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(FDCOMP_FUZZ "Build the fuzzer, under ASan and UBSan, instead of the Python module" OFF)

# The format's arithmetic wraps around and rounds after every operation.
add_compile_options(-fwrapv -ffp-contract=off -fno-math-errno -Wall)
if(FDCOMP_FUZZ)
  add_compile_definitions(FDCOMP_SANITIZE)
  add_compile_options(-g -O2 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
                      -fno-sanitize-coverage=trace-cmp)
endif()

set(sources census dispatch frame log_scale palette pixels plane pyramid rvl tables)
list(TRANSFORM sources REPLACE ".+" "fdcomp/native/\\0.cpp")
add_library(codecs STATIC ${sources})
target_include_directories(codecs PUBLIC fdcomp/native)

# One source, built for each instruction set. dispatch.cpp picks a build at run time.
function(add_kernels name)
  add_library(kernels_${name} OBJECT fdcomp/native/kernels.cpp)
  target_compile_definitions(kernels_${name} PRIVATE FDCOMP_KERNELS=${name})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_sources(codecs PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

add_kernels(portable)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGET_IS_X86)
if(TARGET_IS_X86)
  target_compile_definitions(codecs PRIVATE FDCOMP_X86_KERNELS)
  # GCC rebuilds vector constants from integer registers in the inner loops; loading them is faster.
  set(load_constants -mtune-ctrl=^inter_unit_moves_to_vec)
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag(${load_constants} HAS_TUNE_CTRL)
  if(NOT HAS_TUNE_CTRL)
    unset(load_constants)
  endif()
  add_kernels(avx2 -mavx2 -mbmi -mbmi2 ${load_constants})
  add_kernels(avx512 -mavx512bw -mavx512vl -mbmi -mbmi2 -mprefer-vector-width=512 ${load_constants})
endif()

if(FDCOMP_FUZZ)
  add_executable(fuzz tests/fdcomp/fuzz.cpp)
  target_link_libraries(fuzz PRIVATE codecs -fsanitize=address,undefined,fuzzer)
else()
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_fdcomp NO_EXTRAS fdcomp/native/module.cpp)
  target_link_libraries(_fdcomp PRIVATE codecs)

  # PART is fdcomp or clipset, when one of them is installed without the rest. No file then has
  # the place of another distribution's, so each can be uninstalled: a part lies in a folder of its
  # own, which a .pth file puts on the path after the whole job.
  set(place .)
  if(PART)
    set(place ${PART}.site)
    set(packages fdcomp)
    if(PART STREQUAL clipset)
      list(APPEND packages datasets/clipset)
    endif()
    install(DIRECTORY ${packages} DESTINATION ${place}
            REGEX "/(fdcomp/(native|pyproject.toml|build|dist)|__pycache__|\\.[^/]*)$" EXCLUDE)
    file(WRITE ${CMAKE_BINARY_DIR}/${PART}.pth "${place}\n")
    install(FILES ${CMAKE_BINARY_DIR}/${PART}.pth DESTINATION .)
    install(FILES LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
  endif()
  # At the top level, because a checkout's fdcomp/ folder would hide a module inside the package.
  install(TARGETS _fdcomp DESTINATION ${place})
  install(FILES fdcomp/native/_fdcomp.pyi DESTINATION ${place}/_fdcomp-stubs RENAME __init__.pyi)
endif()
