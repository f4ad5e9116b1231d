// An element-wise node or a chain as a short program over blocks that stay in the nearest cache.
#pragma once

#include "ops/elementwise/float_rows_simd.h"
#include "ops/elementwise/scaled_bytes_simd.h"
#include "runtime/cpu/blocks.h"

// Each of the 48 members of a chain can add three literals, four conversions and its result to the registers.
enum { WEFT_BLOCK = 512, WEFT_BLOCK_BYTES = WEFT_BLOCK * sizeof(weft_number_t), WEFT_MOST_REGISTERS = 416 };

// A register holds a block of consecutive elements of one type. The first are the output and then the inputs.
typedef struct weft_register {
  weft_dtype_t dtype;
  uint32_t room;      // Which block of the scratch it has, unless it is a literal or is used where it lies.
  const void *block;  // Of a literal.
} weft_register_t;

// The first of the four functions that is set runs. With none it converts by way of numbers.
typedef struct weft_instruction {
  weft_float_row_t *on_floats;
  weft_convert_function_t *convert;
  weft_scaling_t scaling;
  weft_row_function_t *on_numbers;
  uint32_t input_count, inputs[3], output;
} weft_instruction_t;

typedef struct weft_program {
  WEFT_LIST(weft_register_t) registers;
  WEFT_LIST(weft_instruction_t) instructions;  // None: the output is input 0.
  uint32_t room_count;
} weft_program_t;

// The pool records running out of memory.
weft_program_t weft_program_compile(const weft_ir_node_t *node, weft_pool_t *pool) WEFT_SIMD(weft_program_compile);

// `blocks` has each register's.
void weft_program_run(const weft_program_t *program, void *const *blocks, int64_t count) WEFT_SIMD(weft_program_run);

// A block that holds one float throughout. NULL when out of memory.
const float *weft_block_of(weft_pool_t *pool, double number) WEFT_SIMD(weft_block_of);

// Adds a job that copies input `input` into a part of the node's output, whose offset counts from the output's own.
void weft_jobs_add_copy(weft_jobs_t *jobs, uint32_t input, const weft_layout_t *part) WEFT_SIMD(weft_jobs_add_copy);
