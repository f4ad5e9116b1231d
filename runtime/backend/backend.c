// Finding a kind of device.
#include "runtime/backend/backend.h"

weft_status_t weft_device_kind_find(weft_device_t device, const weft_device_kind_t **out_kind) {
  for (size_t i = 0; (*out_kind = weft_device_kind_at(i)); i++) {
    if (device == WEFT_DEVICE_AUTO || (*out_kind)->device == device) return WEFT_OK;
  }
  WEFT_REQUIRE(device != WEFT_DEVICE_CUDA, WEFT_ERROR_NO_DEVICE,
               "this weft cannot use a GPU, as it was built with -DWEFT_CUDA=OFF");
  return weft_fail(WEFT_ERROR_NO_DEVICE, "this build of weft has no back end for that device");
}
