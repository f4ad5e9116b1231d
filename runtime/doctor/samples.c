// Graphs that between them fit every lowering of every back end, which a test holds them to. Sizes are odd where a
// kernel allows it, so that ragged edges are run too.
#include "runtime/doctor/samples.h"

#include "runtime/base/text.h"
#include "runtime/ir/api/edit.h"
#include "weft/formats.h"
#include "weft/gradient.h"
#include "weft/ops.h"
#include "weft/state.h"

// As an optimiser does. The output of the second launch shows what the first wrote.
static weft_value_t update_states(const weft_sample_builder_t *builder) {
  weft_graph_t *graph = builder->graph;
  weft_tensor_t zeros = {.type = weft_value_type(graph, builder->x)};
  weft_value_t states[] = {weft_graph_state(graph, "first", &zeros), weft_graph_state(graph, "second", &zeros)};
  weft_value_t y = weft_sub(graph, states[0], states[1]);
  weft_value_t steps[] = {builder->x, weft_graph_input(graph, "other", zeros.type)};
  for (size_t i = 0; i < WEFT_COUNT(states); i++)
    weft_update_state(graph, states[i], weft_add(graph, states[i], weft_tanh(graph, steps[i])));
  return y;
}

static weft_value_t weight_gradient(const weft_sample_builder_t *builder) {
  weft_graph_t *graph = builder->graph;
  weft_dtype_t dtype = weft_value_type(graph, builder->x).dtype;
  weft_value_t image = weft_graph_input(graph, "image", WEFT_TYPE(dtype, 2, 16, 9, 7));
  weft_value_t weight = weft_graph_input(graph, "weight", WEFT_TYPE(dtype, 8, 16, 3, 3));
  weft_value_t seed = weft_graph_input(graph, "seed", WEFT_TYPE(dtype, 2, 8, 9, 7));
  weft_value_t gradient;
  weft_gradients(graph, weft_conv2d(graph, image, weight, WEFT_NONE, 1, 1, 1), seed, &weight, 1, &gradient);
  return gradient;
}

// Four rows of 136 weights of 4 bits, in blocks of 32.
static weft_value_t block_matrix(const weft_sample_builder_t *builder) {
  weft_graph_t *graph = builder->graph;
  weft_dtype_t dtype = weft_value_type(graph, builder->x).dtype;
  uint8_t codes[4 * 80];
  for (size_t i = 0; i < sizeof codes; i++) codes[i] = (uint8_t)(i * 37);
  weft_value_t parts[] = {weft_graph_weight(graph, "codes", &(weft_tensor_t){WEFT_TYPE(WEFT_U8, 4, 80), codes}),
                          weft_graph_input(graph, "scales", WEFT_TYPE(dtype, 4, 5)),
                          weft_graph_weight(graph, "zeros", &(weft_tensor_t){WEFT_TYPE(WEFT_U8, 4, 3), codes})};
  return weft_edit_apply(graph, "unpack_blocks", WEFT_ATTRIBUTES(WEFT_INT("depth", 136), WEFT_INT("block_size", 32)),
                         parts, WEFT_COUNT(parts));
}

static weft_value_t block_product(const weft_sample_builder_t *builder) {
  weft_type_t rows = WEFT_TYPE(weft_value_type(builder->graph, builder->x).dtype, 3, 136);
  return weft_linear(builder->graph, weft_graph_input(builder->graph, "rows", rows), block_matrix(builder), WEFT_NONE);
}

static weft_value_t quantize_dynamically(const weft_sample_builder_t *builder) {
  weft_value_t outputs[3];
  weft_node_spec_t spec = {
      .struct_size = sizeof spec, .op = "dynamic_quantize", .inputs = &builder->x, .input_count = 1, .output_count = 3};
  weft_graph_add_node(builder->graph, &spec, outputs);
  spec = (weft_node_spec_t){
      .struct_size = sizeof spec, .op = "dequantize", .inputs = outputs, .input_count = 3, .output_count = 1};
  weft_value_t y;
  weft_graph_add_node(builder->graph, &spec, &y);
  return y;
}

// clang-format off
#define INPUT(name, ...) "input " #name ": Tensor<[" #__VA_ARGS__ "], $>; "
#define INDICES(name, ...) "input " #name ": Tensor<[" #__VA_ARGS__ "], i64>; "
#define WEIGHT(name, ...) "param " #name ": Tensor<[" #__VA_ARGS__ "], $> { init: \"uniform(-0.25, 0.25)\"; }; "
#define GIVES(formula) "output y: " formula ";"
#define SAMPLE(op_name, ...) {.op = (op_name), __VA_ARGS__}
#define ON_CPU .device = WEFT_DEVICE_CPU
#define BY_ONEDNN ON_CPU, .kernels = WEFT_KERNELS_LIBRARY

static const weft_sample_t elementwise[] = {
  SAMPLE("copy", .text = INPUT(x, 5, 37, 12) GIVES("transpose(x, perm: [2, 0, 1])")),
  SAMPLE("relu", .text = INPUT(x, 3, 1028) GIVES("relu(x)")),
  SAMPLE("chain", .text = INPUT(x, 5, 3, 67) INPUT(z, 3, 1) GIVES("tanh(x * z + sigmoid(x))")),
  SAMPLE("bit_cast", .text = INPUT(x, 3, 67) GIVES("cast(bit_cast(cast(x, to: f32), to: i32), to: f32)")),
  SAMPLE("bundle", .build = update_states),
  {0},
};

#define DENSE(rows) INPUT(x, rows, 136) WEIGHT(w, 72, 136) WEIGHT(b, 72)
#define BATCHED INPUT(a, 3, 19, 33) INPUT(b, 3, 33, 21) GIVES("matmul(a, b)")

static const weft_sample_t product[] = {
  SAMPLE("product", .label = "two rows", .text = DENSE(2) GIVES("linear(x, w, b)")),
  SAMPLE("product", .label = "bias and relu", .text = DENSE(37) GIVES("relu(linear(x, w, b))")),
  SAMPLE("product", .label = "residual and tanh", .text = DENSE(37) INPUT(r, 37, 72) GIVES("tanh(linear(x, w, b) + r)")),
  SAMPLE("product", .label = "batched", .text = BATCHED),
  SAMPLE("product", .label = "library", .text = DENSE(37) GIVES("linear(x, w, b)"), BY_ONEDNN),
  SAMPLE("block_product", .build = block_product, .builds_halves = true),
  SAMPLE("gather_blocks", .build = block_matrix, .builds_halves = true),
  SAMPLE("pack_panels", .text = BATCHED, ON_CPU),
  {0},
};

#define IMAGE INPUT(x, 1, 16, 9, 7)
#define PADDED "pads: [1, 1, 1, 1]"
#define BY_INPUT IMAGE INPUT(w, 24, 16, 3, 3) GIVES("conv(x, w, " PADDED ")")

static const weft_sample_t convolution[] = {
  SAMPLE("conv", .label = "bias and relu", .text = IMAGE WEIGHT(w, 24, 16, 3, 3) WEIGHT(b, 24) GIVES("relu(conv(x, w, b, " PADDED "))")),
  SAMPLE("conv", .label = "strided", .text = IMAGE WEIGHT(w, 24, 16, 3, 2) GIVES("conv(x, w, strides: [2, 1])")),
  SAMPLE("conv", .label = "depthwise", .text = IMAGE WEIGHT(w, 16, 1, 3, 3) GIVES("conv(x, w, group: 16, " PADDED ")")),
  SAMPLE("conv", .label = "library", .text = IMAGE WEIGHT(w, 24, 16, 3, 3) GIVES("conv(x, w)"), BY_ONEDNN),
  SAMPLE("conv_transpose", .text = IMAGE INPUT(w, 16, 8, 3, 3) GIVES("conv_transpose(x, w, strides: [2, 2])")),
  SAMPLE("conv_weight_gradient", .build = weight_gradient, .builds_halves = true),
  SAMPLE("pack_winograd", .text = BY_INPUT, ON_CPU),
  SAMPLE("pack_onednn", .text = BY_INPUT, BY_ONEDNN),
  {0},
};

static const weft_sample_t pooling[] = {
  SAMPLE("max_pool", .text = IMAGE GIVES("max_pool(x, kernel_shape: [3, 3], strides: [2, 2], " PADDED ")")),
  SAMPLE("average_pool", .text = IMAGE GIVES("average_pool(x, kernel_shape: [3, 2])")),
  SAMPLE("roi_align", .text = INPUT(x, 4, 5, 9, 7) INPUT(b, 3, 4) INDICES(i, 3)
         GIVES("roi_align(x, abs(b) * 4, i, output_height: 3, output_width: 2, sampling_ratio: 2)")),
  SAMPLE("resample", .text = INPUT(x, 3, 9) "node none: Tensor<[0], f32> { op: 0.0; }; "
         GIVES("resize(x, none, none, [3, 20], mode: \"linear\")")),
  {0},
};

static const weft_sample_t rows[] = {
  SAMPLE("softmax", .text = INPUT(x, 5, 601) GIVES("softmax(x * 4)")),
  SAMPLE("softmax", .label = "one long row", .text = INPUT(x, 1, 50001) GIVES("softmax(x * 4)")),
  SAMPLE("log_softmax", .text = INPUT(x, 5, 601) GIVES("log_softmax(x)")),
  SAMPLE("arg_max", .text = INPUT(x, 5, 601) GIVES("arg_max(x, axis: 1)")),
  SAMPLE("norm", .text = INPUT(x, 5, 520) WEIGHT(w, 520) WEIGHT(b, 520) GIVES("layer_norm(x, w, b)")),
  SAMPLE("reduce_sum", .text = INPUT(x, 7, 300) GIVES("sum(x)")),
  SAMPLE("reduce_max", .text = INPUT(x, 300, 7) GIVES("reduce_max(x, [0])")),
  SAMPLE("cumulative_sum", .text = INPUT(x, 3, 300) GIVES("cumulative_sum(x, [1])")),
  SAMPLE("recurrence", .text = INPUT(x, 5, 3, 12) WEIGHT(w, 2, 76, 12) WEIGHT(r, 2, 76, 19)
         GIVES("lstm(x, w, r, direction: \"bidirectional\")")),
  SAMPLE("merge", .text = INPUT(x, 2, 75) GIVES("sort(x)")),
  {0},
};

static const weft_sample_t indexing[] = {
  SAMPLE("gather", .text = INPUT(x, 4, 40) INDICES(i, 2, 9) GIVES("gather(x, i)")),
  SAMPLE("scatter", .text = INPUT(x, 4, 40) INDICES(i, 3, 40) INPUT(u, 3, 40)
         GIVES("scatter_elements(x, i, u, reduction: \"add\")")),
  SAMPLE("suppress", .text = INPUT(b, 1, 45, 4) INPUT(s, 1, 2, 45) GIVES("non_max_suppression(b, s, [9])")),
  SAMPLE("true_positions", .text = INPUT(x, 3, 45) GIVES("true_positions(greater(x, 0))")),
  SAMPLE("concat", .text = INPUT(a, 3, 5, 7) INPUT(b, 3, 30, 7) GIVES("concat(a, b, dim: 1)")),
  {0},
};

#define FLOATS(name, ...) "input " #name ": Tensor<[" #__VA_ARGS__ "], f32>; "
#define CODES(name, type, ...) "input " #name ": Tensor<[" #__VA_ARGS__ "], " #type ">; "
#define SUMS CODES(a, u8, 19, 36) CODES(b, u8, 36, 20) GIVES("integer_matmul(a, b)")

static const weft_sample_t quantization[] = {
  SAMPLE("decode", .text = CODES(x, i4, 5, 67) FLOATS(s, 5, 3) GIVES("dequantize(x, s, block_size: 32)")),
  SAMPLE("encode", .text = FLOATS(x, 5, 67) CODES(z, i4, 1) GIVES("cast_like(cast_like(x * 7, z), x)")),
  SAMPLE("integer_product", .label = "sums", .text = SUMS),
  SAMPLE("integer_product", .label = "scaled", .text = CODES(a, u8, 37, 136) CODES(b, i8, 136, 72) CODES(z, u8, 1) FLOATS(s, 1)
         FLOATS(t, 72) GIVES("tanh(matmul(dequantize(a, s, z), dequantize(b, t)))")),
  SAMPLE("pack_quads", .text = SUMS, ON_CPU),
  SAMPLE("patches", .text = CODES(x, u8, 1, 16, 9, 7) CODES(w, i8, 24, 16, 3, 3) GIVES("integer_conv(x, w, " PADDED ")")),
  SAMPLE("dynamic_quantize", .build = quantize_dynamically),
  {0},
};

#define KEYS INPUT(k, 1, 2, 40, 64) INPUT(v, 1, 2, 40, 64)

static const weft_sample_t attention[] = {
  SAMPLE("rotate", .text = INPUT(x, 2, 9, 16) INPUT(c, 9, 16) INPUT(s, 9, 16)
         GIVES("x * c + concat(-slice(x, [8], [16], [2]), slice(x, [0], [8], [2]), dim: 2) * s")),
  SAMPLE("attention", .label = "masked", .text = INPUT(q, 1, 2, 24, 64) KEYS INPUT(m, 1, 1, 1, 40) GIVES("attention(q, k, v, m)")),
  SAMPLE("attention", .label = "one query", .text = INPUT(q, 1, 2, 1, 64) KEYS GIVES("attention(q, k, v)")),
  {0},
};

// This alone goes through the tuner, and has lanes and edges between kernels.
static const weft_sample_t model[] = {
  {.label = "two branches",
   .text = DENSE(2) WEIGHT(v, 72, 136) "node left { op: relu(linear(x, w, b)); stream: 0; }; "
           "node right { op: linear(tanh(x), v); stream: 1; }; " GIVES("softmax(layer_norm(left + right))")},
  {0},
};

// Those that take a library longest to plan come last, where a deadline costs least.
static const weft_check_t checks[] = {
  {"elementwise", elementwise}, {"native", weft_native_samples}, {"regions", weft_region_samples},
  {"indexing", indexing},       {"rows", rows},                  {"pooling", pooling},
  {"product", product},         {"model", model},                {"convolution", convolution},
  {"quantization", quantization}, {"attention", attention},
};
// clang-format on

const weft_check_t *weft_check_at(size_t index) {
  return index < WEFT_COUNT(checks) ? &checks[index] : NULL;
}

static weft_status_t read_text(const weft_context_t *context, const char *statements, weft_dtype_t dtype,
                               weft_graph_t **out_graph) {
  weft_pool_t pool = {.context = context};
  weft_text_t text = {.pool = &pool};
  weft_text_append(&text, "@graph Sample { ");
  for (const char *at = statements; *at; at++) {
    const char *type = weft_dtype_name(dtype);
    weft_text_append(&text, "%.*s", *at == '$' ? (int)strlen(type) : 1, *at == '$' ? type : at);
  }
  weft_text_append(&text, " }");
  weft_load_options_t options = {.struct_size = sizeof options, .context = context};
  weft_status_t status =
      pool.failed ? WEFT_ERROR_MEMORY : weft_graph_load_memory(text.data, text.length, &options, out_graph);
  weft_pool_clear(&pool);
  return status;
}

weft_status_t weft_sample_build(const weft_context_t *context, const weft_sample_t *sample, weft_dtype_t dtype,
                                weft_sample_builder_t *builder) {
  if (sample->text) return read_text(context, sample->text, dtype, &builder->graph);
  WEFT_TRY(weft_graph_create(context, &builder->graph));
  builder->x = weft_graph_input(builder->graph, "x", WEFT_TYPE(dtype, WEFT_SAMPLE_LENGTH));
  weft_graph_output(builder->graph, "y", sample->build(builder));
  return weft_graph_report(builder->graph);
}
