# Most of a small file's time, in the compiler and in clang-tidy, goes to the headers. So the files
# of a folder that hold no kernel are compiled as one unit, and share their anonymous namespace.
set_target_properties(cliffless PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source ${core_sources})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${source})
  if(name MATCHES "^(core|doctor|gpu|graph|select)/|^ops/[a-z_]+/(gpu|problem|reference|table)[.]cc$")
    get_filename_component(folder ${name} DIRECTORY)
    get_filename_component(group ${folder} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endif()
endforeach()

# Vector maths has long chains of dependent steps. GCC interleaves them only when it schedules before
# it allocates registers, which makes these kernels a fifth to a third faster on Zen 3.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(maths_sources ${core_sources})
  list(FILTER maths_sources INCLUDE REGEX "/(activation|elementary|special|norms|normalize/(rows|columns)|random/transform|recurrent/steps)[.]cc$")
  set_source_files_properties(${maths_sources} PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()
