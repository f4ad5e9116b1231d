// NumPy's .npy files.
#pragma once

#include "runtime/formats/mapping.h"

#define WEFT_NPY_MAGIC "\x93NUMPY"

bool weft_npy_matches(weft_bytes_t file);

// Reads versions 1 to 3, in either order of axes and of bytes. The data comes from weft_allocate(NULL).
weft_status_t weft_npy_read(weft_bytes_t file, weft_tensor_t *out_tensor);

weft_status_t weft_npy_write(const char *path, const weft_tensor_t *tensor);

// Gives the size of that file, and stores its bytes unless `out_data` is NULL.
size_t weft_npy_encode(const weft_tensor_t *tensor, void *out_data);
