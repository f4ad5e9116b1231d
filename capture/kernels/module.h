// Device code that comes whole, as source, PTX or a cubin. An engine loads each text once.
#pragma once

#include "capture/kernels/program.h"

typedef struct weft_module {
  weft_code_t form;
  const char *code;  // A terminator follows its `bytes`.
  size_t bytes;
} weft_module_t;

// Gives a kernel node's `func`, loading the module first if that is still to do.
weft_status_t weft_module_find(weft_programs_t *programs, const weft_module_t *module, const char *entry,
                               void **out_function);
