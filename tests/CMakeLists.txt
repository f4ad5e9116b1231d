find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.c runtime/*_test.cpp include/*_test.cpp)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c support/*.cpp ops/*.c capture/*.c fuzz/targets.c fuzz/car.c)
if(NOT WEFT_CUDA)
  file(GLOB_RECURSE cuda_only capture/*.c support/calls.cpp ops/lowerings.c ops/attention_test.c ops/rows_test.c
       ops/tiles_test.c)
  list(REMOVE_ITEM test_sources ${cuda_only})
  list(REMOVE_ITEM support_sources ${cuda_only})
endif()
add_compile_definitions(WEFT_HAS_CUDA=$<BOOL:${WEFT_CUDA}> WEFT_HAS_ONEDNN=$<BOOL:${dnnl_FOUND}>)
add_executable(weft_tests ${test_sources} ${support_sources})
target_include_directories(weft_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_tests PRIVATE weft GTest::gtest_main Threads::Threads m ${CMAKE_DL_LIBS})
target_link_libraries(weft_tests PRIVATE weft::protobuf weft::jansson OpenSSL::Crypto)
target_compile_definitions(weft_tests PRIVATE WEFT_BUILT_COMMAND="$<TARGET_FILE:weft_cli>")
target_compile_definitions(weft_tests PRIVATE WEFT_BUILT_EXAMPLES="$<TARGET_FILE_DIR:run_model>")
set_source_files_properties(support/model_case.c PROPERTIES COMPILE_DEFINITIONS
                            WEFT_BUILT_CASES="${PROJECT_BINARY_DIR}/cases")
add_dependencies(weft_tests weft_cli run_model worker_threads)

# tests/models compares what this gives with PyTorch's gradients.
add_executable(weft_model_gradients tools/model_gradients.c)
target_link_libraries(weft_model_gradients PRIVATE weft)

# The threaded tests alone, so that a ThreadSanitizer build has little to compile.
add_executable(weft_thread_tests EXCLUDE_FROM_ALL runtime/engine/threads_test.c runtime/cpu/helpers_test.c
                                 runtime/engine/replacement_test.c support/device.c support/graphs.c
                                 support/running.c support/shim.cpp)
target_include_directories(weft_thread_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_thread_tests PRIVATE weft GTest::gtest_main Threads::Threads m ${CMAKE_DL_LIBS})

# These run the cases that cases/generate.py makes with PyTorch, so only `ctest -C models` lists them.
set(model_tests cases.*:model_gradients.*:exporters.*:weights.of_exported_models*)
set(gpu_model_tests gpu_cases.*:gpu_model_gradients.*)
function(weft_add_model_test name filter)
  add_test(NAME ${name} CONFIGURATIONS models COMMAND weft_tests --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES LABELS models FAIL_REGULAR_EXPRESSION "there are no cases;simulator-error:")
endfunction()
weft_add_model_test(models ${model_tests})
weft_add_model_test(gpu_models ${gpu_model_tests})
set_tests_properties(gpu_models PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  PASSED  \\] 0 tests")

# Suites whose names start with "gpu" need a device and skip without one.
gtest_discover_tests(weft_tests TEST_FILTER -*onnx_suite.*:${model_tests}:${gpu_model_tests} DISCOVERY_MODE PRE_TEST
                     DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# ONNX's node tests are many and brief, so they share a process. They skip without $WEFT_ONNX_DATA.
foreach(suite onnx_suite gpu_onnx_suite)
  add_test(NAME ${suite} COMMAND weft_tests --gtest_filter=${suite}.* --gtest_brief=1)
  set_tests_properties(${suite} PROPERTIES SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
endforeach()

# The library's own objects, with a table of back ends that lists only a stub. No file of the CUDA back end is linked.
add_executable(weft_stub_backend_tests runtime/backend/stub_backend.c support/graphs.c support/running.c support/shim.cpp)
target_include_directories(weft_stub_backend_tests PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(
  weft_stub_backend_tests
  PRIVATE "$<FILTER:$<TARGET_OBJECTS:weft>,EXCLUDE,weft.dir/(\\./)?(capture/|ops/backends|ops/.*cuda|generated/device)>"
          $<TARGET_PROPERTY:weft,LINK_LIBRARIES> GTest::gtest_main)
add_dependencies(weft_stub_backend_tests weft)
gtest_discover_tests(weft_stub_backend_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

add_subdirectory(linking)

if(NOT WEFT_CUDA)
  return()
endif()

target_link_libraries(weft_tests PRIVATE weft::cuda)
target_link_libraries(weft_thread_tests PRIVATE weft::cudart)

# tests/models reads the machine code that this compiles.
add_executable(weft_plan_kernels tools/plan_kernels.c)
target_include_directories(weft_plan_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_plan_kernels PRIVATE weft weft::cuda weft::jansson)

# So that a test can make any call of CUDA's or its libraries' fail.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS support/calls.cpp)
file(STRINGS support/calls.cpp wrapped REGEX "^WRAP")
list(TRANSFORM wrapped REPLACE "^WRAP.([A-Za-z0-9]+).*" "LINKER:--wrap=\\1")
target_link_options(weft_tests PRIVATE ${wrapped})

# cuDNN lists the engines that it compiles at run time only where a driver loads, and the toolkit's stub will do.
cmake_path(REPLACE_FILENAME WEFT_cudart stubs/libcuda.so OUTPUT_VARIABLE stub_driver)
if(EXISTS ${stub_driver})
  add_test(NAME stub_driver.cudnn_engines COMMAND weft_tests --gtest_filter=cudnn_engines.*)
  set_tests_properties(stub_driver.cudnn_engines PROPERTIES FAIL_REGULAR_EXPRESSION SKIPPED
                       ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:${stub_driver})
endif()

# The GPU suites run again on the simulated GPU, where any call that it rejects fails the test. Its fibers are
# x86-64 code. Suites whose names start with "simulator" run nowhere else.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(simulator)
  add_dependencies(weft_tests weft_simulator)
  gtest_discover_tests(
    weft_tests TEST_PREFIX simulated. TEST_FILTER gpu*:simulator*-gpu_onnx_suite.*:${gpu_model_tests}
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    PROPERTIES ENVIRONMENT WEFT_REQUIRE_GPU=1
               ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:$<TARGET_FILE:weft_simulator>
               FAIL_REGULAR_EXPRESSION "simulator-error:")

  # Each kernel costs a run of the host's compiler, so this takes every 41st node test, about 40 of them.
  add_test(NAME simulated.gpu_onnx_suite COMMAND weft_tests --gtest_filter=gpu_onnx_suite.* --gtest_brief=1)
  set_tests_properties(
    simulated.gpu_onnx_suite
    PROPERTIES ENVIRONMENT "WEFT_REQUIRE_GPU=1;GTEST_TOTAL_SHARDS=41;GTEST_SHARD_INDEX=0"
               ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:$<TARGET_FILE:weft_simulator>
               FAIL_REGULAR_EXPRESSION "simulator-error:" SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")

  foreach(shard 0 1)
    weft_add_model_test(simulated.gpu_models.${shard} ${gpu_model_tests})
    set_tests_properties(
      simulated.gpu_models.${shard}
      PROPERTIES ENVIRONMENT "WEFT_REQUIRE_GPU=1;GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}"
                 ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:$<TARGET_FILE:weft_simulator>)
  endforeach()

  add_test(NAME simulated.bench.serving COMMAND weft_serving --quick)
  set_tests_properties(
    simulated.bench.serving
    PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=off
               ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:$<TARGET_FILE:weft_simulator>
               PASS_REGULAR_EXPRESSION "\"tokens\": 32,.*\"threads\": 8,.*\"device_growth_bytes\": 0,.*\"missed\": .*}\n$"
               FAIL_REGULAR_EXPRESSION "simulator-error:")

  # The scores are softmax(1, 0) from the left model, and then softmax(0, 2) from the right one.
  add_test(NAME simulated.examples.pipeline COMMAND weft_pipeline_example)
  set_tests_properties(
    simulated.examples.pipeline
    PROPERTIES ENVIRONMENT WEFT_CACHE_DIR=off
               ENVIRONMENT_MODIFICATION LD_PRELOAD=path_list_append:$<TARGET_FILE:weft_simulator>
               PASS_REGULAR_EXPRESSION "^scores 0.731 0.269 from 2 lanes\nscores 0.119 0.881 from 2 lanes\n$")
endif()
