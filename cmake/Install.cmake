# Installs the libraries, the headers and the command, describes them to CMake and pkg-config, and sets up CPack.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(weft_shared weft_cli triton_weft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

set_target_properties(weft PROPERTIES EXPORT_NAME static)
set_target_properties(weft_shared PROPERTIES EXPORT_NAME shared)
install(TARGETS weft EXPORT weft-static INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS weft_shared EXPORT weft-shared INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS weft_cli)
install(TARGETS triton_weft DESTINATION ${CMAKE_INSTALL_LIBDIR}/triton/weft)
install(DIRECTORY include/weft TYPE INCLUDE)

cmake_path(GET WEFT_msgpack_c FILENAME msgpack_file)
set(generated ${PROJECT_BINARY_DIR}/generated)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
install(EXPORT weft-static NAMESPACE weft:: DESTINATION ${package})
install(EXPORT weft-shared NAMESPACE weft:: DESTINATION ${package})
configure_package_config_file(cmake/weft-config.cmake.in ${generated}/weft-config.cmake INSTALL_DESTINATION ${package}
                              NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${generated}/weft-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/weft-config.cmake ${generated}/weft-config-version.cmake DESTINATION ${package})

# weft.pc names folders by their way from itself, so that the installed tree can move.
file(RELATIVE_PATH way_to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/weft.pc.in ${generated}/weft.pc @ONLY)
install(FILES ${generated}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_VENDOR weft)
set(CPACK_PACKAGE_CONTACT weft)
set(CPACK_PACKAGE_DESCRIPTION "The shared and static libraries, their headers, the weft command and the Triton back end.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
# Only a GPU needs CUDA, and it need not come from a package.
if(WEFT_CUDA)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cuda-cudart-13-0, cuda-nvrtc-13-0, libcublas-13-0, libcudnn9-cuda-13")
endif()
# Linking the archive takes these.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libssl-dev, libjansson-dev, libcbor-dev, libprotobuf-c-dev, libmsgpack-c-dev | libmsgpack-dev")
include(CPack)
