# The checks of check-loading, each as a test. The other scripts here are run by `make test-linking`.
set(checks links_no_cuda cpu_loads_no_cuda doctor_needs_no_library doctor_hides_the_home)
if(dnnl_FOUND)
  list(APPEND checks doctor_outlives_the_cpu)
endif()
if(NOT WEFT_SANITIZE)
  list(APPEND checks starts_small) # A sanitizer's own memory would count.
endif()
if(WEFT_CUDA)
  list(APPEND checks plans_for_cuda_without_it names_what_is_missing auto_takes_the_cpu)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(APPEND checks on_a_simulated_gpu doctor_names_what_is_missing doctor_outlives_the_gpu)
  endif()
else()
  list(APPEND checks built_without_cuda)
endif()
foreach(check ${checks})
  add_test(NAME loading.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-loading ${PROJECT_BINARY_DIR} ${check})
endforeach()

# An auditing library is loaded apart from the program, where a sanitizer's runtime cannot follow.
add_library(weft_hide_libraries MODULE hide_libraries.c)
target_compile_options(weft_hide_libraries PRIVATE -fno-sanitize=all)
target_link_options(weft_hide_libraries PRIVATE -fno-sanitize=all)

# check-routes builds the client as a project of its own. This target only tells clang-tidy how to read its files.
add_library(weft_client_sources OBJECT EXCLUDE_FROM_ALL client/call_cuda.c client/run_model.c)
target_link_libraries(weft_client_sources PRIVATE weft)

# check-loading preloads this to see what weft doctor makes of a broken library.
add_library(weft_plant_faults MODULE plant_faults.c)
target_compile_options(weft_plant_faults PRIVATE -fno-sanitize=all)
target_link_options(weft_plant_faults PRIVATE -fno-sanitize=all)
target_link_libraries(weft_plant_faults PRIVATE ${CMAKE_DL_LIBS})
