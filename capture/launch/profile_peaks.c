// The two roofs of the roofline, from the device's own clocks and widths.
#include "capture/launch/profile.h"

// Dense operations per clock and multiprocessor, by NVIDIA's architecture papers. A row holds from its capability on.
static const struct rates {
  uint32_t capability;
  double half, tf32, single;
} rates_by_capability[] = {
    {75, 1024, 128, 128},  {80, 2048, 1024, 128},  {86, 1024, 512, 256},
    {90, 4096, 2048, 256}, {100, 8192, 4096, 256}, {120, 1024, 512, 256},
};

weft_status_t weft_gpu_peaks(const weft_gpu_t *gpu, weft_peaks_t *out_peaks) {
  int processors = 0;
  int kilohertz = 0;
  int memory_kilohertz = 0;
  int bus_bits = 0;
  WEFT_TRY_CUDA(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, gpu->index));
  WEFT_TRY_CUDA(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, gpu->index));
  WEFT_TRY_CUDA(cudaDeviceGetAttribute(&memory_kilohertz, cudaDevAttrMemoryClockRate, gpu->index));
  WEFT_TRY_CUDA(cudaDeviceGetAttribute(&bus_bits, cudaDevAttrGlobalMemoryBusWidth, gpu->index));
  const struct rates *rates = rates_by_capability;
  for (size_t i = 0; i < WEFT_COUNT(rates_by_capability); i++) {
    if (rates_by_capability[i].capability <= gpu->programs.compute_capability) rates = &rates_by_capability[i];
  }
  double clocks_per_ns = 1e-6 * kilohertz * processors;
  *out_peaks =
      (weft_peaks_t){.bytes = 2e-6 * memory_kilohertz * bus_bits / 8,  // Two transfers a clock.
                     .half_operations = clocks_per_ns * rates->half,
                     .float_operations = clocks_per_ns * (gpu->libraries.allows_tf32 ? rates->tf32 : rates->single)};
  return WEFT_OK;
}
