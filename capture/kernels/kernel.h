// The description of a generated kernel: source, launch shape and arguments. It is plain data, made with no GPU.
// capture/device/kernel.cuh is the device's side of each call here.
#pragma once

#include "capture/driver/lowering.h"

typedef struct weft_word {
  enum {
    WEFT_WORD_PLAIN,
    WEFT_WORD_POINTER,
    WEFT_WORD_WORKSPACE,
    WEFT_WORD_FAULT,
    WEFT_WORD_FAULT_CODE,
    WEFT_WORD_ALARM
  } kind;
  uint32_t operand;  // Whose storage a pointer points into.
  int64_t word;      // The value, or an address's offset in bytes.
} weft_word_t;

// Sizes stay arguments, so that a new shape seldom needs new source.
struct weft_kernel {
  const weft_ir_node_t *node;
  uint32_t variant;    // Which of the lowering's to describe.
  const char *header;  // The device source that `source` needs.
  weft_text_t source;  // Defines the type `kernel`. It never holds a user's text.
  int64_t blocks[2];
  uint32_t threads, shared_bytes;  // For each block. The bytes are those of dynamic_shared().
  // The compiler may spend the registers that leave room for this many blocks on a multiprocessor. With 0 it guesses,
  // and may put a load off until the one before has been used. It must follow from the source.
  uint32_t resident_blocks;
  uint32_t least_shared_bytes;  // At any size. On a GPU with little shared memory, fewer blocks are then resident.
  // A multiprocessor divides its memory between L1 and shared memory while it is idle. A kernel that needs little L1
  // sets this, so that a tiled product can start beside it. It too must follow from the source.
  bool leaves_shared_memory;
  bool fills_multiprocessor;  // Two of its blocks on one multiprocessor take about twice as long as one.
  WEFT_LIST(weft_word_t) arguments;
  size_t workspace_bytes;  // How far into the step's workspace it reaches.
  weft_kernel_t *next;     // The kernel that follows it in the same step, or NULL.
};

// Describes a lowering's kernels in `pool`. `out_kernel` gets no header if the node needs none.
weft_status_t weft_kernel_describe(const weft_lowering_t *lowering, const weft_ir_node_t *node, uint32_t variant,
                                   weft_pool_t *pool, weft_kernel_t *out_kernel);

// The workspace that a kernel and those after it need.
size_t weft_kernel_workspace_bytes(const weft_kernel_t *kernel);

// A kernel that starts early finds the multiprocessors unevenly taken, and some then get two of its blocks while others
// get none. If that matters and each block can have its own, this asks for over half of one's `shared_bytes`.
void weft_kernel_keep_blocks_apart(weft_kernel_t *kernel, uint32_t multiprocessors, uint32_t shared_bytes);

// Gives a new kernel to describe, which runs after this one. They pass partial results through the workspace.
// If it is given no blocks it is compiled but not launched, so that the size which does need it compiles nothing.
weft_kernel_t *weft_kernel_then(weft_kernel_t *kernel);

// Ends the source by naming the kernel's type, a template of `header`. Yields true.
WEFT_PRINTF(3)
bool weft_kernel_instantiate(weft_kernel_t *kernel, const char *header, const char *format, ...);

// Launches a `team` of `team_size` threads for each of `items`. A team is 1 thread, or a power of two from 32 to 1024.
void weft_kernel_spread(weft_kernel_t *kernel, int64_t items, uint32_t team_size);

// Each of these adds arguments.
void weft_kernel_integer(weft_kernel_t *kernel, int64_t value);
void weft_kernel_integers(weft_kernel_t *kernel, const int64_t *values, size_t count);
void weft_kernel_real(weft_kernel_t *kernel, double value);
void weft_kernel_fault(weft_kernel_t *kernel);
void weft_kernel_alarm(weft_kernel_t *kernel);

// The address of an input's first element, or null if it is left out; and that of an output's.
void weft_kernel_input(weft_kernel_t *kernel, uint32_t index);
void weft_kernel_output(weft_kernel_t *kernel, uint32_t index);

// The address of some bytes of the step's workspace. They hold what the step's library call or an earlier kernel left.
void weft_kernel_workspace(weft_kernel_t *kernel, size_t offset, size_t bytes);

// The address of an element of an operand's storage.
void weft_kernel_element(weft_kernel_t *kernel, uint32_t operand, int64_t offset);

// A `divisor`. Zero, the size of an empty axis, counts as 1.
void weft_kernel_divisor(weft_kernel_t *kernel, int64_t value);

// A `loop` of at least `least_rank` axes. Gives its RANK, which is negative if it must count in 64 bits. That form
// takes the same arguments, and is right for any loop.
int32_t weft_kernel_loop(weft_kernel_t *kernel, const weft_loop_t *loop, int32_t least_rank);

// The most neighbours along a loop's innermost axis, a power of two up to `most`, that a thread can take as one aligned
// run. The operands in the mask `may_stand` may stand still along that axis instead. `offsets` are where each starts.
int64_t weft_loop_run_width(const weft_loop_t *loop, const int64_t *offsets, uint32_t may_stand, int64_t most);

// Makes each position of the loop such a run.
void weft_loop_take_runs(weft_loop_t *loop, int64_t width);

// An int holds the offset of any element of the node's operands, with room for places that lie a tile beyond the edge.
bool weft_has_short_offsets(const weft_ir_node_t *node);

// The widest load or store.
enum { WEFT_RUN_BYTES = 16 };

// No step writes this input, so a kernel may read it in `fetch`. One that is left out counts.
static inline bool weft_input_is_settled(const weft_ir_node_t *node, uint32_t index) {
  return !weft_input(node, index) || node->inputs[index]->constant;
}

// The device's name for an operand's element type.
static inline const char *weft_operand_dtype(const weft_ir_node_t *node, uint32_t operand) {
  return weft_dtype_name(weft_operand(node, operand)->type.dtype);
}
