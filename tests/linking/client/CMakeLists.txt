# An application's project, which takes weft from an installed package or, given a REPOSITORY, from git.
cmake_minimum_required(VERSION 3.22)
project(client VERSION 7 LANGUAGES C)

if(REPOSITORY)
  function(read_settings out_settings)
    get_directory_property(options COMPILE_OPTIONS)
    get_directory_property(definitions COMPILE_DEFINITIONS)
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    set(${out_settings} "${options} ${definitions} ${languages} ${CMAKE_BUILD_TYPE} ${CMAKE_C_FLAGS} ${CMAKE_C_STANDARD}
        ${CMAKE_POSITION_INDEPENDENT_CODE} ${CMAKE_INSTALL_LIBDIR} ${CPACK_GENERATOR} ${BUILD_TESTING}" PARENT_SCOPE)
  endfunction()

  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  read_settings(before)
  FetchContent_MakeAvailable(weft)
  read_settings(after)
  if(NOT before STREQUAL after OR TARGET weft_tests OR TARGET pipeline)
    message(FATAL_ERROR "weft added its tests or examples, or changed\n${before}\nto\n${after}")
  endif()
else()
  # The shared library must work without what the archive needs.
  find_package(weft 0.1 REQUIRED)
  if(TARGET weft::protobuf)
    message(FATAL_ERROR "weft sought the archive's dependencies unasked")
  endif()
  find_package(weft 0.1 REQUIRED COMPONENTS static)
endif()

foreach(library weft shared static)
  add_executable(with_${library} run_model.c)
  target_link_libraries(with_${library} PRIVATE weft::${library})
endforeach()

add_executable(calls_cuda EXCLUDE_FROM_ALL call_cuda.c)
target_link_libraries(calls_cuda PRIVATE weft::static)
