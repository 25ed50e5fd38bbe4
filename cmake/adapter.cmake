# Installs what the adapter is compiled from, and the CMake package that compiles it. The arguments
# are destinations.
function(cliffless_install_adapter sources libraries public_headers package)
  install(DIRECTORY adapters/torch/ DESTINATION ${sources}/adapter)
  install(DIRECTORY include/ src/ DESTINATION ${sources}/include
          FILES_MATCHING PATTERN "*.h" PATTERN "*-inl.h" EXCLUDE)
  install(DIRECTORY include/cliffless DESTINATION ${public_headers})
  foreach(place sources libraries public_headers)
    file(RELATIVE_PATH to_${place} /${package} /${${place}})
  endforeach()
  configure_file(cmake/cliffless-torch-config.cmake.in cliffless-torch-config.cmake @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/cliffless-torch-config.cmake cmake/system.cmake
          DESTINATION ${package})
endfunction()
