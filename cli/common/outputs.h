// Keeping what a command writes away from what it reads.
#pragma once

#include "common/options/options.h"

// Fails if writing `path` for `option` would replace a file that the command reads. Accepts NULL.
bool check_output(const command_t *command, const char *option, const char *path);

// That, for each file that an option names. No two may be the same, either.
bool check_outputs(const command_t *command);

// The file exists, is not empty, and does not begin with `start`. Accepts NULL.
bool holds_something_else(const char *path, const char *start);

// Metadata that only a checkpoint of weft train has.
#define CHECKPOINT_LOSS_SUM "run.loss_sum"

// Accepts NULL.
bool is_checkpoint_file(const char *path);
