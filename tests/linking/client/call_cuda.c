// An application that calls the CUDA runtime itself, and links nothing but weft's archive.
#include <stdio.h>
#include <weft/weft.h>

int cudaRuntimeGetVersion(int *out_version);

int main(void) {
  int version = 0;
  int failed = cudaRuntimeGetVersion(&version);
  printf("weft %s: CUDA %d\n", weft_version(), version / 1000);
  return failed;
}
