// Runs a model of one input, and prints its first output: run_model MODEL.onnx INPUT.npy
#include <stdio.h>
#include <weft/weft.h>

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("usage: run_model MODEL INPUT\n", stderr);
    return 2;
  }
  weft_graph_t *graph = NULL;
  weft_engine_t *engine = NULL;
  weft_session_t *session = NULL;
  weft_tensor_t input = {0}, output = {0};

  // WEFT_OK is 0, so the first failure ends the chain.
  bool failed = weft_graph_load(argv[1], NULL, &graph) || weft_engine_create(graph, NULL, &engine);
  weft_graph_destroy(graph);  // The engine has its own.
  const char *name = weft_graph_input_name(weft_engine_graph(engine), 0);
  failed = failed || weft_tensor_load(argv[2], &input) || weft_session_create(engine, &session) ||
           weft_session_infer(session, &(weft_input_t){name, input}, 1) || weft_session_output(session, 0, &output);
  if (failed) fprintf(stderr, "%s\n", weft_last_error());
  for (int64_t i = 0; !failed && i < weft_type_count(&output.type); i++) printf("%g\n", weft_tensor_get(&output, i));

  weft_session_destroy(session);
  weft_engine_destroy(engine);
  weft_tensor_free(&input);
  return failed;
}
