# cmake -B build -DLIBTORCH=/path/to/libtorch -DCMAKE_PREFIX_PATH=/where/cliffless/is/installed
cmake_minimum_required(VERSION 3.24)
project(libtorch_example CXX)
set(CMAKE_CXX_STANDARD 20)

add_library(model OBJECT model.cc)
target_include_directories(model SYSTEM PRIVATE ${LIBTORCH}/include)
target_link_libraries(model PUBLIC ${LIBTORCH}/lib/libtorch_cpu${CMAKE_SHARED_LIBRARY_SUFFIX}
                      ${LIBTORCH}/lib/libc10${CMAKE_SHARED_LIBRARY_SUFFIX})

# This one knows nothing of Cliffless: cliffless run -- build/plain model.pt
add_executable(plain plain.cc)
target_link_libraries(plain PRIVATE model)

find_package(cliffless-torch REQUIRED)
add_executable(linked linked.cc)
target_link_libraries(linked PRIVATE model cliffless::torch)
