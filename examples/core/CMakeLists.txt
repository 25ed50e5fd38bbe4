cmake_minimum_required(VERSION 3.24)
project(moving_average LANGUAGES CXX)

find_package(cliffless REQUIRED)
add_executable(moving_average moving_average.cc)
target_link_libraries(moving_average PRIVATE cliffless::cliffless)
