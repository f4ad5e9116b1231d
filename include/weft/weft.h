/** The whole public API of weft: build or load a graph, compile it to an engine, launch it in a session. */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include "weft/audit.h"
#include "weft/boundary.h"
#include "weft/buffers.h"
#include "weft/cid.h"
#include "weft/context.h"
#include "weft/custom.h"
#include "weft/doctor.h"
#include "weft/dot.h"
#include "weft/engine.h"
#include "weft/formats.h"
#include "weft/gradient.h"
#include "weft/graph.h"
#include "weft/hints.h"
#include "weft/nodes.h"
#include "weft/ops.h"
#include "weft/parameters.h"
#include "weft/plan.h"
#include "weft/precision.h"
#include "weft/profile.h"
#include "weft/quantize.h"
#include "weft/queries.h"
#include "weft/recorder.h"
#include "weft/session.h"
#include "weft/state.h"
#include "weft/status.h"
#include "weft/tensor.h"
#include "weft/training.h"
#include "weft/weights.h"

#endif
