// Computing the nodes that depend only on weights and literals. They run on the host, ahead of any launch.
#pragma once

#include "runtime/backend/backend.h"

// Computes the storage of a constant of a laid-out graph, and gives a reference to it.
weft_status_t weft_compute_constant(const weft_backend_t *backend, void *device, const weft_ir_value_t *constant,
                                    weft_blob_t **out_blob);
