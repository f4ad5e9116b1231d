// Reading safetensors from bytes, and offering a file's tensors as new weights.
#pragma once

#include "runtime/formats/mapping.h"
#include "runtime/ir/api/match_weights.h"
#include "weft/weights.h"

weft_status_t weft_safetensors_read(const weft_context_t *context, weft_bytes_t bytes, weft_safetensors_t **out_file);

// Opens a file, and fills in a replacement with its tensors. After any result, close the file.
weft_status_t weft_safetensors_offer(const weft_context_t *context, const char *path, weft_safetensors_t **out_file,
                                     weft_new_weights_t *replacement);
