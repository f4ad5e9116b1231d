# Finds CUDA and cuDNN, and adds the CUDA back end to the library, which takes only their headers and loads them at run time.
set(WEFT_CUDA_ROOT "" CACHE PATH "A CUDA 13 toolkit to use before .deps/, $CUDA_HOME and /usr/local/cuda")

# Libraries are sought by their versioned names: that rules out other releases, and wheels have no others.
function(weft_require_cuda command variable file)
  cmake_language(CALL ${command} ${variable} ${file} ${ARGN} PATH_SUFFIXES include lib64 lib)
  if(NOT ${variable})
    message(FATAL_ERROR "weft needs CUDA 13 and cuDNN 9, and ${file} was not found. Run `make deps` to fetch "
                        "them into .deps/, or pass -DWEFT_CUDA_ROOT=<toolkit>. -DWEFT_CUDA=OFF builds for the CPU alone.")
  endif()
endfunction()

set(wheels ${PROJECT_SOURCE_DIR}/.deps/cuda/nvidia)
if(WEFT_CUDA_FROM_PIP)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(nvidia.__path__[0], end='')"
                  OUTPUT_VARIABLE wheels COMMAND_ERROR_IS_FATAL ANY)
endif()
weft_require_cuda(find_library WEFT_cudart libcudart.so.13 NO_DEFAULT_PATH
                  HINTS ${WEFT_CUDA_ROOT} ${wheels}/cu13 $ENV{CUDA_HOME} /usr/local/cuda)

# The rest comes from the runtime's own toolkit. Only cuDNN, which is packaged apart, may be elsewhere.
cmake_path(GET WEFT_cudart PARENT_PATH cuda_libraries)
cmake_path(GET cuda_libraries PARENT_PATH cuda_root)
cmake_path(REPLACE_FILENAME cuda_root cudnn OUTPUT_VARIABLE cudnn_wheel)
weft_require_cuda(find_path WEFT_CUDA_INCLUDE cuda_runtime_api.h HINTS ${cuda_root} NO_DEFAULT_PATH)
weft_require_cuda(find_library WEFT_cublasLt libcublasLt.so.13 HINTS ${cuda_root} NO_DEFAULT_PATH)
weft_require_cuda(find_library WEFT_nvrtc libnvrtc.so.13 HINTS ${cuda_root} NO_DEFAULT_PATH)
weft_require_cuda(find_path WEFT_CUPTI_INCLUDE cupti.h HINTS ${cuda_root} ${cuda_root}/extras/CUPTI NO_DEFAULT_PATH)
weft_require_cuda(find_path WEFT_CUDNN_INCLUDE cudnn.h HINTS ${cuda_root} ${cudnn_wheel})
weft_require_cuda(find_library WEFT_cudnn libcudnn.so.9 HINTS ${cuda_root} ${cudnn_wheel})

cmake_path(GET WEFT_cudnn PARENT_PATH cudnn_libraries)
set(cuda_folders ${cuda_libraries} ${cudnn_libraries})
if(SKBUILD) # From the package's lib/ or bin/ to NVIDIA's wheels beside it.
  set(cuda_folders $ORIGIN/../../nvidia/cu13/lib $ORIGIN/../../nvidia/cudnn/lib)
endif()
weft_define_folders(capture/driver/loader.c WEFT_CUDA_FOLDERS ${cuda_folders})

# Each function that imports.h lists becomes a macro for its pointer.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS capture/driver/imports.h)
file(READ capture/driver/imports.h imports)
string(REGEX MATCHALL " X\\([A-Za-z0-9_]+\\)" imports "${imports}")
list(TRANSFORM imports REPLACE " X.(.+).$" "#define \\1 weft_import_\\1\n")
list(JOIN imports "" imports)
file(CONFIGURE OUTPUT generated/cuda/import_macros.h CONTENT "${imports}")

file(GLOB_RECURSE device_sources CONFIGURE_DEPENDS capture/*.cuh ops/*.cuh runtime/*.cuh)
weft_embed(embedded_sources ${device_sources})
set(cuda_includes ${WEFT_CUDA_INCLUDE} ${WEFT_CUDNN_INCLUDE} ${WEFT_CUPTI_INCLUDE} ${PROJECT_BINARY_DIR}/generated/cuda)
target_sources(weft PRIVATE ${cuda_sources} ${embedded_sources})
target_include_directories(weft SYSTEM PRIVATE ${cuda_includes})

# A parent project's program may call these libraries itself. One that does not is left with no need of them.
if(NOT PROJECT_IS_TOP_LEVEL)
  target_link_libraries(weft INTERFACE -Wl,--push-state,--as-needed ${WEFT_cudart} ${WEFT_cublasLt} ${WEFT_nvrtc}
                                       ${WEFT_cudnn} -Wl,--pop-state)
endif()

# For the benchmarks and tests, which make calls of their own: weft::cudart is the runtime, and weft::cuda is everything.
add_library(weft::cudart INTERFACE IMPORTED)
target_include_directories(weft::cudart INTERFACE ${cuda_includes})
target_link_libraries(weft::cudart INTERFACE ${WEFT_cudart})
add_library(weft::cuda INTERFACE IMPORTED)
target_link_libraries(weft::cuda INTERFACE weft::cudart ${WEFT_cublasLt} ${WEFT_nvrtc} ${WEFT_cudnn})
# NVRTC opens its builtins by name at run time. A program's RPATH serves that search; its RUNPATH does not.
target_link_options(weft::cuda INTERFACE LINKER:--disable-new-dtags)
