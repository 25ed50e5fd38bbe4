# Each dependency is the system's copy if there is one, else a pinned download.
include(FetchContent)

# The arguments after the problem are the package's name for each package manager.
function(cliffless_lacks problem)
  cmake_parse_arguments(package "" "Debian;Homebrew" "" ${ARGN})
  message(FATAL_ERROR "${problem} Install the package ${package_${cliffless_package_manager}} "
                      "(its name in ${cliffless_package_manager}), and build again.")
endfunction()

macro(cliffless_fetch name repository tag)
  string(TOUPPER ${name} upper_name)
  if(NOT FETCHCONTENT_SOURCE_DIR_${upper_name} AND NOT EXISTS ${FETCHCONTENT_BASE_DIR}/${name}-src/.git)
    # FetchContent's own error would not say what to do.
    execute_process(COMMAND git ls-remote ${repository} ${tag} RESULT_VARIABLE unreachable
                    OUTPUT_QUIET ERROR_QUIET TIMEOUT 60)
    if(unreachable)
      cliffless_lacks("${name} is not installed, and git cannot download it from ${repository}." ${ARGN})
    endif()
    message(STATUS "${name} is not installed, so it is downloaded.")
  endif()
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW TRUE)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR fetched_source)
  set_property(DIRECTORY ${fetched_source} PROPERTY EXCLUDE_FROM_ALL TRUE)
endmacro()

find_package(Threads REQUIRED)
# Python itself needs zlib, so it is never downloaded.
find_package(ZLIB QUIET)
if(NOT ZLIB_FOUND)
  cliffless_lacks("zlib's headers are not installed." Debian zlib1g-dev Homebrew zlib)
endif()

find_package(hwy 1.0.3 QUIET)
if(hwy_FOUND)
  set(hwy_target hwy::hwy)
else()
  foreach(part TESTS EXAMPLES CONTRIB INSTALL)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
  cliffless_fetch(highway https://github.com/google/highway.git 1.3.0
                  Debian libhwy-dev Homebrew highway)
  set(hwy_target hwy)
  set_target_properties(hwy PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES ${fetched_source})
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  cliffless_fetch(json https://github.com/nlohmann/json.git v3.11.3
                  Debian nlohmann-json3-dev Homebrew nlohmann-json)
endif()

# Only the headers: the driver is loaded at run time.
find_path(opencl_headers CL/cl.h)
if(NOT opencl_headers)
  cliffless_fetch(opencl https://github.com/KhronosGroup/OpenCL-Headers.git v2023.02.06
                  Debian opencl-c-headers Homebrew opencl-headers)
  set(opencl_headers ${fetched_source})
endif()

if(CLIFFLESS_TESTS)
  find_package(GTest 1.12 CONFIG QUIET)
  if(NOT GTest_FOUND)
    cliffless_fetch(googletest https://github.com/google/googletest.git v1.14.0
                    Debian libgtest-dev Homebrew googletest)
  endif()
endif()
