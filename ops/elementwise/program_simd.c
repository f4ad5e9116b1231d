// Compiling and running a program over blocks. Floats of 16 and 32 bits are computed as float32, and all else as the
// reference computes it.
#include "ops/elementwise/program_simd.h"

typedef struct compiler {
  weft_program_t program;
  weft_pool_t *pool;
} compiler_t;

const float *weft_block_of(weft_pool_t *pool, double number) {
  char *memory = weft_pool_allocate(pool, 1, WEFT_BLOCK * sizeof(float) + WEFT_CACHE_LINE);
  if (!memory) return NULL;
  float *block = (float *)(memory + -(uintptr_t)memory % WEFT_CACHE_LINE);
  for (int i = 0; i < WEFT_BLOCK; i++) block[i] = (float)number;
  return block;
}

static uint32_t add_register(compiler_t *self, weft_dtype_t dtype, const void *block) {
  bool is_added = WEFT_PUSH(self->pool, self->program.registers, ((weft_register_t){dtype, .block = block}));
  return is_added ? (uint32_t)self->program.registers.count - 1 : 0;
}

static uint32_t emit(compiler_t *self, weft_instruction_t instruction, weft_dtype_t dtype) {
  instruction.output = add_register(self, dtype, NULL);
  WEFT_PUSH(self->pool, self->program.instructions, instruction);
  return instruction.output;
}

static uint32_t converted(compiler_t *self, uint32_t source, weft_dtype_t dtype) {
  weft_dtype_t own = self->program.registers.items[source].dtype;
  if (own == dtype) return source;
  return emit(self, (weft_instruction_t){.convert = weft_converter(own, dtype), .input_count = 1, .inputs = {source}},
              dtype);
}

static uint32_t add_literal(compiler_t *self, const weft_ir_value_t *literal) {
  double number = weft_number_at(literal->type.dtype, literal->blob->data, 0, WEFT_F64).real;
  if (literal->type.dtype != WEFT_F64) return add_register(self, WEFT_F32, weft_block_of(self->pool, number));
  double *block = WEFT_NEW(self->pool, double, WEFT_BLOCK);
  for (int i = 0; block && i < WEFT_BLOCK; i++) block[i] = number;
  return add_register(self, WEFT_F64, block);
}

// `inputs` has the registers of the member's inputs.
static uint32_t compile_member(compiler_t *self, const weft_ir_node_t *member, const uint32_t *inputs) {
  weft_dtype_t result = weft_output_type(member)->dtype;
  if (member->op == &weft_op_cast || member->op == &weft_op_copy) return converted(self, inputs[0], result);
  weft_dtype_t dtype = weft_dtype_widened(weft_row_dtype(member));
  weft_instruction_t instruction = {
      .on_floats = dtype == WEFT_F32 ? weft_float_row(member->op) : NULL,
      .on_numbers = ((const weft_row_t *)member->op->row)->functions[weft_dtype_class(dtype)],
      .input_count = member->input_count};
  for (uint32_t i = 0; i < member->input_count; i++) instruction.inputs[i] = converted(self, inputs[i], dtype);
  return converted(self, emit(self, instruction, dtype), result);
}

// Gives the register of one of a region's values. `register_of` has, by id, those that are known.
static uint32_t compile_value(compiler_t *self, const weft_ir_value_t *value, uint32_t *register_of) {
  uint32_t *known = &register_of[value->id];
  if (*known || self->pool->failed) return *known;
  const weft_ir_node_t *member = value->producer;
  if (!member) return *known = add_literal(self, value);
  weft_instruction_t scaled = {.input_count = 1};
  const weft_ir_value_t *source = weft_match_scaling(value, &scaled.scaling);
  if (source) {
    scaled.inputs[0] = compile_value(self, source, register_of);
    return *known = emit(self, scaled, value->type.dtype);
  }
  uint32_t inputs[3] = {0};
  for (uint32_t i = 0; i < member->input_count; i++) inputs[i] = compile_value(self, member->inputs[i], register_of);
  return *known = compile_member(self, member, inputs);
}

static uint32_t compile_region(compiler_t *self, const weft_graph_t *region) {
  uint32_t *register_of = WEFT_NEW(self->pool, uint32_t, region->values.count + 1);
  if (!register_of) return 0;
  for (uint32_t i = 0; i < region->inputs.count; i++) register_of[region->inputs.items[i].value->id] = 1 + i;
  return compile_value(self, region->outputs.items[0].value, register_of);
}

// Has the last instruction write the output, by adding a copy if the result is not its own.
static void end_with(compiler_t *self, uint32_t result) {
  weft_program_t *program = &self->program;
  size_t count = program->instructions.count;
  if (!count && result == 1) return;
  weft_dtype_t dtype = program->registers.items[0].dtype;
  if (!count || program->instructions.items[count - 1].output != result)
    emit(self, (weft_instruction_t){.input_count = 1, .inputs = {result}}, dtype);
  if (!self->pool->failed) program->instructions.items[program->instructions.count - 1].output = 0;
}

// A room passes on once its register has been read for the last time, so that a long chain needs few.
static void assign_rooms(weft_program_t *program, uint32_t operand_count) {
  weft_register_t *registers = program->registers.items;
  size_t last_reads[WEFT_MOST_REGISTERS] = {0};
  size_t busy_until[WEFT_MOST_REGISTERS] = {0};  // By room.
  for (size_t n = 0; n < program->instructions.count; n++) {
    const weft_instruction_t *instruction = &program->instructions.items[n];
    for (uint32_t i = 0; i < instruction->input_count; i++) last_reads[instruction->inputs[i]] = n;
  }
  for (; program->room_count < operand_count; program->room_count++)
    registers[program->room_count].room = program->room_count;
  for (size_t n = 0; n + 1 < program->instructions.count; n++) {
    uint32_t output = program->instructions.items[n].output;
    uint32_t room = operand_count;
    while (room < program->room_count && busy_until[room] >= n) room++;
    program->room_count = WEFT_MAX(program->room_count, room + 1);
    registers[output].room = room;
    busy_until[room] = WEFT_MAX(last_reads[output], n);
  }
}

weft_program_t weft_program_compile(const weft_ir_node_t *node, weft_pool_t *pool) {
  compiler_t self = {.pool = pool};
  add_register(&self, weft_output_type(node)->dtype, NULL);
  for (uint32_t i = 0; i < node->input_count; i++) add_register(&self, node->inputs[i]->type.dtype, NULL);
  if (pool->failed) return self.program;
  end_with(&self, node->regions[0] ? compile_region(&self, node->regions[0])
                                   : compile_member(&self, node, (uint32_t[]){1, 2, 3}));
  if (!pool->failed) assign_rooms(&self.program, 1 + node->input_count);
  return self.program;
}

static void run_on_numbers(const weft_program_t *program, const weft_instruction_t *instruction, void *const *blocks,
                           int64_t count) {
  weft_number_t numbers[3][WEFT_BLOCK];
  const weft_number_t *runs[3] = {numbers[0], numbers[0], numbers[0]};
  weft_dtype_t from = program->registers.items[instruction->inputs[0]].dtype;
  weft_dtype_t to = program->registers.items[instruction->output].dtype;
  for (uint32_t i = 0; i < instruction->input_count; i++) {
    weft_numbers_load(from, blocks[instruction->inputs[i]], 0, 1, count, numbers[i]);
    runs[i] = numbers[i];
  }
  if (instruction->on_numbers) instruction->on_numbers(count, runs[0], runs[1], runs[2], numbers[0]);
  weft_numbers_convert(from, to, count, numbers[0]);
  weft_numbers_store(to, blocks[instruction->output], 0, 1, count, numbers[0]);
}

void weft_program_run(const weft_program_t *program, void *const *blocks, int64_t count) {
  for (size_t n = 0; n < program->instructions.count; n++) {
    const weft_instruction_t *instruction = &program->instructions.items[n];
    const uint32_t *inputs = instruction->inputs;
    if (instruction->on_floats) {
      instruction->on_floats(count, blocks[inputs[0]], blocks[inputs[1]], blocks[inputs[2]],
                             blocks[instruction->output]);
    } else if (instruction->convert) {
      instruction->convert(count, blocks[inputs[0]], blocks[instruction->output]);
    } else if (instruction->scaling.run) {
      instruction->scaling.run(&instruction->scaling, count, blocks[inputs[0]], blocks[instruction->output]);
    } else {
      run_on_numbers(program, instruction, blocks, count);
    }
  }
}
