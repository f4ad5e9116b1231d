# Keeps the archive's symbols within weft_*, and links its objects again as the shared library.

# NVTX's headers define their own implementation in each file that includes them. Their one table stays shared, so
# that a profiler attaches once. objcopy cannot edit LTO objects.
set_target_properties(weft PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
add_custom_command(TARGET weft POST_BUILD VERBATIM
                   COMMAND ${CMAKE_OBJCOPY} --wildcard --localize-symbol=*[Nn]vtx* --localize-symbol=!weft_*
                           --redefine-sym nvtxGlobals_v3=weft_nvtx_globals $<TARGET_FILE:weft>)

add_library(weft_shared SHARED $<TARGET_OBJECTS:weft>)
add_library(weft::shared ALIAS weft_shared)
add_dependencies(weft_shared weft)
get_target_property(dependencies weft LINK_LIBRARIES)
target_link_libraries(weft_shared PRIVATE ${dependencies})
target_include_directories(weft_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(weft_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
# It has a folder of its own, so that `-Lbuild -lweft` means the archive.
set_target_properties(
  weft_shared
  PROPERTIES OUTPUT_NAME weft VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINKER_LANGUAGE C
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/shared LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map
             EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>)
