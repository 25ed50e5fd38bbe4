# Installs the core as a CMake package: find_package(cliffless), then link cliffless::cliffless.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cliffless)
install(TARGETS cliffless EXPORT cliffless)
cliffless_install_adapter(share/cliffless ${CMAKE_INSTALL_LIBDIR} include
                          ${CMAKE_INSTALL_LIBDIR}/cmake/cliffless-torch)
install(EXPORT cliffless NAMESPACE cliffless:: FILE cliffless-config.cmake
        DESTINATION ${config_folder})
write_basic_package_version_file(cliffless-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/cliffless-config-version.cmake DESTINATION ${config_folder})
