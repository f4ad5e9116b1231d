add_executable(weft_operators list_operators.c)
target_include_directories(weft_operators PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_operators PRIVATE weft weft::protobuf)

# `make docs` writes the page anew.
add_test(NAME docs.operators_are_current COMMAND sh -c "\"$0\" | diff docs/reference/operators.md -"
         $<TARGET_FILE:weft_operators> WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
