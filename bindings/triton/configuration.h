// A model's configuration, which Triton passes as JSON.
#pragma once

#include "model.h"

// Free it with json_decref().
weft_status_t configuration_read(triton_model_t *handle, json_t **out_config);

// Completes the configuration from the ports if Triton allows that, checks the two against each other, and takes from
// it how requests are batched.
weft_status_t configuration_settle(model_t *model);
