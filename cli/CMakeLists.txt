# A client of the public headers: the library's own are not on its include path.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
add_executable(weft_cli ${cli_sources})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(weft_cli PRIVATE .)
target_link_libraries(weft_cli PRIVATE weft weft::jansson Threads::Threads m)

# Only the command needs libzip, so a parent project that builds just the library can do without it.
find_library(WEFT_zip zip)
find_path(WEFT_ZIP_INCLUDE zip.h)
if(WEFT_zip AND WEFT_ZIP_INCLUDE)
  target_include_directories(weft_cli SYSTEM PRIVATE ${WEFT_ZIP_INCLUDE})
  target_link_libraries(weft_cli PRIVATE ${WEFT_zip})
elseif(PROJECT_IS_TOP_LEVEL OR WEFT_BUILD_TESTS)
  message(FATAL_ERROR "The weft command needs libzip, which Debian and Ubuntu call libzip-dev.")
endif()
