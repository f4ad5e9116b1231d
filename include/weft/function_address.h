/**
 * The address of a __global__ function means something only to the CUDA runtime that registered it, which nvcc links
 * into the program, apart from the one that weft loads. So weft_kernel() and weft_context_bind() have the caller's
 * runtime turn it into a cudaKernel_t, which every runtime knows. Nothing here is for the application to call.
 */
#ifndef WEFT_FUNCTION_ADDRESS_H
#define WEFT_FUNCTION_ADDRESS_H

#include "weft/status.h"

WEFT_BEGIN_DECLS

struct CUkern_st;

/*
 * weft_caller_find_kernel() is false if the caller's runtime does not know the address, as when it is a cudaKernel_t
 * already or there is no GPU. It then takes back the error, unless the application had one to read.
 */
#if !defined(__CUDACC__)

/* Weak references need no CUDA header, and are null in a program that links no CUDA runtime. */
static unsigned weft_caller_get_kernel(struct CUkern_st **out_kernel, const void *address)
    __attribute__((weakref("cudaGetKernel")));
static unsigned weft_caller_peek_at_error(void) __attribute__((weakref("cudaPeekAtLastError")));
static unsigned weft_caller_take_error(void) __attribute__((weakref("cudaGetLastError")));

static inline bool weft_caller_find_kernel(const void *address, struct CUkern_st **out_kernel) {
  if (!address || !weft_caller_get_kernel || !weft_caller_peek_at_error || !weft_caller_take_error) return false;
  bool had_error = weft_caller_peek_at_error() != 0;
  if (weft_caller_get_kernel(out_kernel, address) == 0) return true;
  if (!had_error) weft_caller_take_error();
  return false;
}

#else

/* nvcc declares and links the runtime by itself, and refuses a second name for its functions. */
static inline bool weft_caller_find_kernel(const void *address, struct CUkern_st **out_kernel) {
#if CUDART_VERSION >= 12010
  bool had_error = cudaPeekAtLastError() != cudaSuccess;
  if (address && cudaGetKernel(out_kernel, address) == cudaSuccess) return true;
  if (!had_error) cudaGetLastError();
#else
  (void)address;
  (void)out_kernel;
#endif
  return false;
}

#endif

WEFT_END_DECLS
#endif
