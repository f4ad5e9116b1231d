# The Triton back end: a client of the public headers. It holds the whole library, so that one file can be copied into
# Triton's image. The server finds it as BACKENDS/weft/libtriton_weft.so.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(triton_weft MODULE ${sources})
target_link_libraries(triton_weft PRIVATE weft weft::jansson Threads::Threads)
# Triton unloads a back end with its last model, while library handles and thread-local data of weft's live on.
target_link_options(triton_weft PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(triton_weft PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/triton/weft
                                             LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
