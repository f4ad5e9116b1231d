// Which entry of a container goes to which input or output of a model.
#pragma once

#include "common/tensors/container.h"

// `out_matches` starts as NULLs, one for each place. A notice names the entries that go nowhere, and those that go
// somewhere by position although they have another name. `is_cut` says that --keep has changed the model's outputs.
bool match_entries(const container_t *container, const boundary_t *boundary, bool is_cut, entry_t **out_matches);
