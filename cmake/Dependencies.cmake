# Finds what weft links against, apart from the libraries of Formats.cmake.
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

find_library(WEFT_cbor cbor REQUIRED)
find_path(WEFT_CBOR_INCLUDE cbor.h REQUIRED)
add_library(weft::cbor INTERFACE IMPORTED)
target_include_directories(weft::cbor INTERFACE ${WEFT_CBOR_INCLUDE})
target_link_libraries(weft::cbor INTERFACE ${WEFT_cbor})

# Tells a source where to look first for libraries that it loads at run time. The folders play the part of an RPATH, so
# CMake's switches for that drop them.
function(weft_define_folders source macro)
  set(folders ${ARGN})
  list(REMOVE_DUPLICATES folders)
  list(REMOVE_ITEM folders ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
  if(CMAKE_SKIP_RPATH OR CMAKE_SKIP_INSTALL_RPATH)
    set(folders "")
  endif()
  list(TRANSFORM folders REPLACE "(.+)" "\"\\1\",")
  list(JOIN folders "" folders)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS "${macro}=${folders}")
endfunction()
