# The wheel holds the compiled core, its Python module, and what the adapter is compiled from on
# first use. Nothing here needs torch.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_DIR)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS python/core_module.cc python/doctor_module.cc)
target_link_libraries(_core PRIVATE cliffless)
target_compile_definitions(_core PRIVATE CLIFFLESS_VERSION="${PROJECT_VERSION}")

set_target_properties(_core PROPERTIES INSTALL_RPATH ${cliffless_own_folder}/lib)
set_target_properties(cliffless PROPERTIES INSTALL_RPATH ${cliffless_own_folder})
install(TARGETS _core LIBRARY DESTINATION cliffless)
install(TARGETS cliffless LIBRARY DESTINATION cliffless/lib)

get_target_property(hwy_type ${hwy_target} TYPE)
# On macOS the core names a shared Highway by its full path, so a copy would not be used.
if(hwy_type STREQUAL SHARED_LIBRARY AND NOT APPLE)
  get_target_property(hwy_file ${hwy_target} LOCATION)
  file(REAL_PATH ${hwy_file} hwy_file)
  install(PROGRAMS ${hwy_file} DESTINATION cliffless/lib RENAME libhwy.so.${hwy_VERSION_MAJOR})
endif()

# Its folder may have to go on a program's library path, so nothing else is in it.
add_library(cliffless_preload SHARED adapters/preload/preload.cc)
target_include_directories(cliffless_preload PRIVATE include)
target_compile_options(cliffless_preload PRIVATE -fno-exceptions)
target_link_options(cliffless_preload PRIVATE ${cliffless_unused_libraries})
target_link_libraries(cliffless_preload PRIVATE ${CMAKE_DL_LIBS})
install(TARGETS cliffless_preload LIBRARY DESTINATION cliffless/lib/preload)

cliffless_install_adapter(cliffless cliffless/lib cliffless/public cliffless/cmake)
install(FILES python/_cliffless_autoload.py DESTINATION .)
