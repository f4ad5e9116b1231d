# Finds what weft links against. CUDA, cuBLASLt, NVRTC and cuDNN become the one target weft::cuda.
set(WEFT_CUDA_ROOT "" CACHE PATH "A CUDA 13 toolkit to use before .deps/, $CUDA_HOME and /usr/local/cuda")

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# Libraries are sought by their versioned names: that rules out other releases, and wheels have no others.
function(weft_require_cuda command variable file)
  cmake_language(CALL ${command} ${variable} ${file} ${ARGN} PATH_SUFFIXES include lib64 lib)
  if(NOT ${variable})
    message(FATAL_ERROR "weft needs CUDA 13 and cuDNN 9, and ${file} was not found. Run `make deps` to fetch "
                        "them into .deps/, or pass -DWEFT_CUDA_ROOT=<toolkit>.")
  endif()
endfunction()

set(wheels ${PROJECT_SOURCE_DIR}/.deps/cuda/nvidia)
weft_require_cuda(find_library WEFT_cudart libcudart.so.13 NO_DEFAULT_PATH
                  HINTS ${WEFT_CUDA_ROOT} ${wheels}/cu13 $ENV{CUDA_HOME} /usr/local/cuda)

# The rest comes from the runtime's own toolkit. Only cuDNN, which is packaged apart, may be elsewhere.
cmake_path(GET WEFT_cudart PARENT_PATH cuda_libraries)
cmake_path(GET cuda_libraries PARENT_PATH cuda_root)
cmake_path(REPLACE_FILENAME cuda_root cudnn OUTPUT_VARIABLE cudnn_wheel)
weft_require_cuda(find_path WEFT_CUDA_INCLUDE cuda_runtime_api.h HINTS ${cuda_root} NO_DEFAULT_PATH)
weft_require_cuda(find_library WEFT_cublasLt libcublasLt.so.13 HINTS ${cuda_root} NO_DEFAULT_PATH)
weft_require_cuda(find_library WEFT_nvrtc libnvrtc.so.13 HINTS ${cuda_root} NO_DEFAULT_PATH)
# CUPTI is loaded only to profile, so nothing links against it.
weft_require_cuda(find_path WEFT_CUPTI_INCLUDE cupti.h HINTS ${cuda_root} ${cuda_root}/extras/CUPTI NO_DEFAULT_PATH)
weft_require_cuda(find_path WEFT_CUDNN_INCLUDE cudnn.h HINTS ${cuda_root} ${cudnn_wheel})
weft_require_cuda(find_library WEFT_cudnn libcudnn.so.9 HINTS ${cuda_root} ${cudnn_wheel})

add_library(weft::cuda INTERFACE IMPORTED)
target_include_directories(weft::cuda INTERFACE ${WEFT_CUDA_INCLUDE} ${WEFT_CUDNN_INCLUDE} ${WEFT_CUPTI_INCLUDE})
target_link_libraries(weft::cuda INTERFACE ${WEFT_cudart} ${WEFT_cublasLt} ${WEFT_nvrtc} ${WEFT_cudnn}
                                           ${CMAKE_DL_LIBS})
# NVRTC opens its builtins by name at run time. A program's RPATH serves that search; its RUNPATH does not.
target_link_options(weft::cuda INTERFACE LINKER:--disable-new-dtags)

find_library(WEFT_cbor cbor REQUIRED)
find_path(WEFT_CBOR_INCLUDE cbor.h REQUIRED)
add_library(weft::cbor INTERFACE IMPORTED)
target_include_directories(weft::cbor INTERFACE ${WEFT_CBOR_INCLUDE})
target_link_libraries(weft::cbor INTERFACE ${WEFT_cbor})
