// Greedy text generation from a decoder's ONNX file, at one graph launch a token. The key-value cache stays in the
// session, so each request is just the new tokens. generate_text.py does the same in Python, from text.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "weft/weft.h"

static const char USAGE[] =
    "usage: generate_tokens [-c | -g] [-e TOKEN] [-j THREADS] [-n CAPACITY] MODEL COUNT TOKEN...\n"
    "  -c  run on the CPU\n"
    "  -g  fail if there is no GPU\n"
    "  -e  stop at this token\n"
    "  -j  threads on the CPU\n"
    "  -n  how many tokens the cache holds (default: the prompt and COUNT)\n";

static void check(weft_status_t status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "generate_tokens: %s\n", weft_last_error());
  exit(1);
}

static void refuse_usage(void) {
  fputs(USAGE, stderr);
  exit(2);
}

static int64_t parse_number(const char *text) {
  char *end;
  int64_t number = strtoll(text, &end, 10);
  if (end == text || *end || number < 0 || number > INT32_MAX) refuse_usage();
  return number;
}

// A model from `weft convert --kv-cache` is tied already.
static weft_graph_t *load_decoder(const char *path, int64_t capacity) {
  weft_graph_t *loaded;
  check(weft_graph_load(path, NULL, &loaded));
  if (weft_graph_find_state(loaded, WEFT_KV_LENGTH_STATE)) return loaded;
  weft_kv_cache_options_t options = WEFT_KV_CACHE_OPTIONS_INIT;
  options.capacity = capacity;
  weft_graph_t *tied;
  check(weft_graph_tie_kv_cache(loaded, &options, &tied));
  weft_graph_destroy(loaded);
  return tied;
}

// Adds tokens to the cache, and gives the likeliest to follow them.
static int64_t step(weft_session_t *session, const int64_t *tokens, int64_t count) {
  weft_tensor_t logits;
  check(weft_session_infer(session, &(weft_input_t){"input_ids", {WEFT_TYPE(WEFT_I64, 1, count), (void *)tokens}}, 1));
  check(weft_session_output(session, 0, &logits));
  int64_t words = logits.type.dims[logits.type.rank - 1];
  int64_t last_row = weft_type_count(&logits.type) - words;
  int64_t best = 0;
  double highest = 0;
  for (int64_t word = 0; word < words; word++) {
    int64_t at = last_row + word;
    double score = logits.type.dtype == WEFT_F32 ? ((const float *)logits.data)[at] : weft_tensor_get(&logits, at);
    if (word == 0 || score > highest) best = word, highest = score;
  }
  return best;
}

int main(int argc, char **argv) {
  weft_engine_options_t options = WEFT_ENGINE_OPTIONS_INIT;
  int64_t end_token = -1;
  int64_t capacity = 0;
  for (int flag; (flag = getopt(argc, argv, "cge:j:n:")) != -1;) {
    if (flag == '?') refuse_usage();
    if (flag == 'c') options.device = WEFT_DEVICE_CPU;
    if (flag == 'g') options.device = WEFT_DEVICE_CUDA;
    if (flag == 'e') end_token = parse_number(optarg);
    if (flag == 'j') options.threads = (uint64_t)parse_number(optarg);
    if (flag == 'n') capacity = parse_number(optarg);
  }
  int64_t length = argc - optind - 2;
  if (length < 1) refuse_usage();
  int64_t count = parse_number(argv[optind + 1]);
  int64_t *tokens = malloc((size_t)length * sizeof *tokens);
  if (!tokens) return 1;
  for (int64_t i = 0; i < length; i++) tokens[i] = parse_number(argv[optind + 2 + i]);

  weft_graph_t *graph = load_decoder(argv[optind], capacity ? capacity : length + count);
  weft_engine_t *engine;
  weft_session_t *session;
  check(weft_engine_create(graph, &options, &engine));
  weft_graph_destroy(graph);
  check(weft_session_create(engine, &session));
  for (int64_t i = 0; i < count; i++, length = 1) {
    tokens[0] = step(session, tokens, length);
    if (tokens[0] == end_token) break;
    printf("%" PRId64 "\n", tokens[0]);
    fflush(stdout);
  }
  weft_session_destroy(session);
  weft_engine_destroy(engine);
  free(tokens);
  return 0;
}
