// The reference back end: every step runs by its op's reference, on the caller's thread.
#include "runtime/reference/backend.h"

#include "runtime/reference/host.h"

static weft_status_t reference_open(const weft_context_t *context, const weft_engine_options_t *options,
                                    weft_device_info_t *out_info, void **out_device) {
  (void)options;
  weft_host_t *host = *out_device = weft_allocate(context, 1, sizeof *host);
  WEFT_CHECK_MEMORY(host);
  host->context = context;
  *out_info = (weft_device_info_t){.name = "CPU"};
  return WEFT_OK;
}

static void reference_close(void *device) {
  weft_release(((weft_host_t *)device)->context, device);
}

static void reference_adapt(void *device, weft_target_t *target) {
  (void)device;
  target->patches_every_step = true;
}

const weft_backend_t weft_reference_backend = {
    WEFT_HOST_BACKEND,
    .open = reference_open,
    .close = reference_close,
    .adapt = reference_adapt,
};
