cmake_minimum_required(VERSION 3.24)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
# The oldest macOS that torch supports.
set(CMAKE_OSX_DEPLOYMENT_TARGET 14.0 CACHE STRING "")
project(cliffless VERSION ${version} LANGUAGES CXX)

option(CLIFFLESS_TESTS "Build the core's tests" OFF)
option(CLIFFLESS_PYTHON "Build the Python module, and install in the wheel's layout" OFF)
option(CLIFFLESS_WERROR "Treat warnings as errors" OFF)
option(CLIFFLESS_NATIVE "Build only this machine's SIMD target and the baseline" OFF)
set(CLIFFLESS_ONLY_TARGET "" CACHE STRING "For development: build one of Highway's targets, as AVX2")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/system.cmake)
include(cmake/dependencies.cmake)

find_program(CLIFFLESS_CCACHE ccache)
if(CLIFFLESS_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CLIFFLESS_CCACHE})
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi
                    $<$<BOOL:${CLIFFLESS_WERROR}>:-Werror>)

include(cmake/gpu_sources.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cc)
add_library(cliffless SHARED ${core_sources})
add_library(cliffless::cliffless ALIAS cliffless)
target_compile_features(cliffless PUBLIC cxx_std_20)
target_include_directories(cliffless PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>
  $<INSTALL_INTERFACE:include>)
target_link_libraries(cliffless PRIVATE ${hwy_target} nlohmann_json::nlohmann_json ZLIB::ZLIB
                      Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(cliffless SYSTEM PRIVATE ${opencl_headers} ${gpu_sources_folder})
target_compile_definitions(cliffless PRIVATE CLIFFLESS_VERSION="${PROJECT_VERSION}")
# The compiler may vectorise a plain loop only if no comparison can trap. simd/per_target.h includes
# a source file again by the name that the compiler was given, which ccache may have made relative.
target_compile_options(cliffless PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=fast
                       -fopenmp-simd -fvisibility-inlines-hidden -iquote. ${cliffless_core_options})

include(cmake/units.cmake)
include(cmake/targets.cmake)

include(cmake/adapter.cmake)
if(CLIFFLESS_PYTHON)
  include(cmake/wheel.cmake)
else()
  include(cmake/package.cmake)
endif()

if(CLIFFLESS_TESTS)
  enable_testing()
  add_subdirectory(tests/core)
endif()
