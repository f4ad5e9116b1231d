# A client of the public headers: the library's own are not on its include path.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
add_executable(weft_cli ${cli_sources})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(weft_cli PRIVATE .)
target_link_libraries(weft_cli PRIVATE weft weft::jansson Threads::Threads m)
