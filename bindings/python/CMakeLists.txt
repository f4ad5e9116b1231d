# The Python package: a client of the public headers. In a wheel it is laid out as weft/, with the library in lib/ and
# the command in bin/. The build folder gets the same tree, so that `PYTHONPATH=build/python` imports it.
find_path(WEFT_DLPACK_INCLUDE dlpack/dlpack.h REQUIRED)

add_library(weft_python MODULE native/module.c native/tensor.c)
target_compile_definitions(weft_python PRIVATE Py_LIMITED_API=0x030b0000 PY_SSIZE_T_CLEAN)
target_include_directories(weft_python SYSTEM PRIVATE ${WEFT_DLPACK_INCLUDE})
target_link_libraries(weft_python PRIVATE weft::shared Python::Module)
set(package ${PROJECT_BINARY_DIR}/python/weft)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so C_VISIBILITY_PRESET hidden
                                             LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS weft_python DESTINATION weft)
  install(TARGETS weft_cli DESTINATION weft/bin)
  # A wheel has no symbolic links, so the library goes by its soname alone.
  set_target_properties(weft_shared PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
  install(TARGETS weft_shared LIBRARY DESTINATION weft/lib NAMELINK_SKIP)
  return()
endif()

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*.py weft/*.pyi weft/py.typed)
file(MAKE_DIRECTORY ${package}/bin ${package}/serve)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/weft ${package}/bin/weft SYMBOLIC)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${module} ${package}/${module} SYMBOLIC)
endforeach()
