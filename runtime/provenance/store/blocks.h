// The storage under a recorded run: blocks named by their hash, and the trees and tensors that are made of them.
#pragma once

#include "runtime/provenance/store/dag.h"
#include "runtime/provenance/store/sink.h"
#include "runtime/provenance/store/store.h"
#include "runtime/provenance/store/stream.h"
