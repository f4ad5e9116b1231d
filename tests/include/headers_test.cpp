// The public headers work from C++.
#include <gtest/gtest.h>

#include "weft/weft.h"

TEST(headers, initialise_options_from_cpp) {
  const weft_context_options_t context_options = WEFT_CONTEXT_OPTIONS_INIT;
  weft_context_t *context = nullptr;
  weft_graph_t *graph = nullptr;
  ASSERT_EQ(weft_context_create(&context_options, &context), WEFT_OK);
  ASSERT_EQ(weft_graph_create(context, &graph), WEFT_OK);

  const weft_value_t x = weft_graph_input(graph, "x", {WEFT_F32, 1, {3}});
  weft_value_t y = WEFT_NONE;
  weft_node_spec_t spec = WEFT_NODE_SPEC_INIT;
  spec.op = "relu";
  spec.inputs = &x;
  spec.input_count = spec.output_count = 1;
  weft_graph_add_node(graph, &spec, &y);
  weft_graph_output(graph, "y", y);

  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  EXPECT_EQ(options.struct_size, sizeof options);
  options.device = WEFT_DEVICE_CPU;
  weft_engine_t *engine = nullptr;
  EXPECT_EQ(weft_engine_create(graph, &options, &engine), WEFT_OK) << weft_last_error();
  weft_engine_destroy(engine);
  weft_graph_destroy(graph);
  weft_context_destroy(context);
}
