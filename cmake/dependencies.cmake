# Each dependency is the system's copy if there is one, else a pinned download.
include(FetchContent)

find_package(Threads REQUIRED)
# Python itself needs zlib, so it is never downloaded. Debian: zlib1g-dev.
find_package(ZLIB REQUIRED)

macro(cliffless_fetch name debian_package repository tag)
  message(STATUS "${name} is not installed, so it is downloaded. "
                 "Without a network, install ${debian_package} or your system's equivalent.")
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW TRUE)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR fetched_source)
  set_property(DIRECTORY ${fetched_source} PROPERTY EXCLUDE_FROM_ALL TRUE)
endmacro()

find_package(hwy 1.0.3 QUIET)
if(hwy_FOUND)
  set(hwy_target hwy::hwy)
else()
  foreach(part TESTS EXAMPLES CONTRIB INSTALL)
    set(HWY_ENABLE_${part} OFF CACHE BOOL "")
  endforeach()
  set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
  cliffless_fetch(highway libhwy-dev https://github.com/google/highway.git 1.0.3)
  set(hwy_target hwy)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  cliffless_fetch(json nlohmann-json3-dev https://github.com/nlohmann/json.git v3.11.3)
endif()

# Only the headers: the driver is loaded at run time.
find_path(opencl_headers CL/cl.h)
if(NOT opencl_headers)
  cliffless_fetch(opencl opencl-c-headers https://github.com/KhronosGroup/OpenCL-Headers.git
                  v2023.02.06)
  set(opencl_headers ${fetched_source})
endif()

if(CLIFFLESS_TESTS)
  find_package(GTest 1.12 CONFIG QUIET)
  if(NOT GTest_FOUND)
    cliffless_fetch(googletest libgtest-dev https://github.com/google/googletest.git v1.14.0)
  endif()
endif()
