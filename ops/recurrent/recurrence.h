// recurrence: every step of an RNN, a GRU or an LSTM whose inputs are already projected. All operands are row-major.
// With T steps, B sequences, D directions, G gates and H hidden units, it gives the hidden state at each step
// [T,B,D,H] and at the last [D,B,H], and an LSTM's last cell state [D,B,H].
#pragma once

#include "ops/recurrent/cell.cuh"
#include "runtime/ir/graph/builtin.h"

// It always has all of these, and those from the lengths on may be left out.
enum {
  WEFT_RECURRENCE_PROJECTED,  // [T,B,D,G,H], with the biases added. f32 or f64, as every other float is.
  WEFT_RECURRENCE_WEIGHTS,    // [D,G,strips,H,WEFT_CELL_STRIP]. With i8, each state is quantised to meet them.
  WEFT_RECURRENCE_LENGTHS,    // i64[B]
  WEFT_RECURRENCE_HIDDEN,     // [D,B,H]
  WEFT_RECURRENCE_CELL,       // [D,B,H]
  WEFT_RECURRENCE_TERMS,      // An LSTM's peepholes [D,3H], or the bias [D,H] that a linear GRU resets.
  WEFT_RECURRENCE_SCALES,     // [D,G*H], for i8 weights.
  WEFT_RECURRENCE_ZEROS,      // Their zero points, likewise, and as floats.
  WEFT_RECURRENCE_INPUTS
};

#define WEFT_RECURRENCE_ATTRIBUTES \
  "direction:string activations:string activation_alpha:floats activation_beta:floats clip:float"

typedef struct weft_cell_function {
  int64_t code;
  double alpha, beta;
} weft_cell_function_t;

// What the attributes say.
typedef struct weft_cell {
  int64_t kind, gates, directions;
  bool reverses;                         // The last direction runs backwards.
  bool couples;                          // An LSTM forgets as much as it takes in.
  double clip;                           // Bounds what a gate's function takes. Infinite if there is none.
  weft_cell_function_t functions[2][3];  // By direction: ONNX's f, g and h.
} weft_cell_t;

weft_status_t weft_cell_read(const weft_ir_node_t *node, int64_t kind, weft_cell_t *out_cell);

typedef struct weft_recurrence {
  weft_cell_t cell;
  int64_t steps, batch, hidden, strips;
  bool is_quantized;
} weft_recurrence_t;

weft_recurrence_t weft_recurrence_of(const weft_ir_node_t *node);
