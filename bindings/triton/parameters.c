// One table of parameters, and a parser for each.
#include "parameters.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t buckets_round_up(const buckets_t *buckets, int64_t size) {
  for (size_t i = 0; i < buckets->count; i++) {
    if (buckets->sizes[i] >= size) return buckets->sizes[i];
  }
  return size;
}

// Reads a number, and moves past it and the spaces around it.
static bool take_number(const char **text, int64_t most, int64_t *out_number) {
  *text += strspn(*text, " ");
  size_t digits = strspn(*text, "0123456789");
  *out_number = strtoll(*text, NULL, 10);
  *text += digits + strspn(*text + digits, " ");
  return digits && *out_number <= most;
}

static bool read_number(const char *text, int64_t most, int64_t *out_number) {
  return take_number(&text, most, out_number) && !*text;
}

static bool take_buckets(const char **text, buckets_t *buckets) {
  for (int64_t last = 0, size; buckets->count < MOST_BUCKETS && take_number(text, INT32_MAX, &size) && size > last;) {
    buckets->sizes[buckets->count++] = last = size;
    if (**text != ',') return true;
    ++*text;
  }
  return false;
}

static int find_word(const char *const *words, const char *word) {
  for (int i = 0; words[i]; i++) {
    if (strcmp(words[i], word) == 0) return i;
  }
  return -1;
}

static bool read_precision(parameters_t *self, const char *text) {
  int word = find_word((const char *[]){"model", "tf32", "fp16", "bf16", NULL}, text);
  self->engine.precision = (weft_precision_t)word;
  return word >= 0;
}

static bool read_kernels(parameters_t *self, const char *text) {
  int word = find_word((const char *[]){"auto", "library", NULL}, text);
  self->engine.kernels = (weft_kernels_t)word;
  return word >= 0;
}

static bool read_device_code(parameters_t *self, const char *text) {
  int word = find_word((const char *[]){"false", "true", NULL}, text);
  self->allows_device_code = word == 1;
  return word >= 0;
}

static bool read_threads(parameters_t *self, const char *text) {
  int64_t threads;
  bool is_valid = read_number(text, WEFT_MAX_THREADS, &threads);
  self->engine.threads = (uint64_t)threads;
  return is_valid;
}

static bool read_lanes(parameters_t *self, const char *text) {
  int64_t lanes;
  bool is_valid = read_number(text, WEFT_MAX_LANES, &lanes);
  self->engine.max_lanes = (uint32_t)lanes;
  return is_valid;
}

static bool read_plan_cache(parameters_t *self, const char *text) {
  int64_t bytes;
  bool is_valid = read_number(text, INT64_MAX - 1, &bytes);
  self->engine.plan_cache_bytes = (uint64_t)bytes;
  return is_valid;
}

static bool read_cache(parameters_t *self, const char *text) {
  self->engine.cache_directory = text;
  return *text;
}

static bool read_kv_cache(parameters_t *self, const char *text) {
  return read_number(text, INT32_MAX, &self->kv_cache) && self->kv_cache;
}

static bool read_batch_buckets(parameters_t *self, const char *text) {
  return take_buckets(&text, &self->batch_buckets) && !*text;
}

static bool read_shape_buckets(parameters_t *self, const char *text) {
  while (self->dimension_count < MOST_DIMENSIONS) {
    struct dimension *dimension = &self->dimensions[self->dimension_count++];
    text += strspn(text, " ");
    size_t length = strcspn(text, "=");
    if (!length || !text[length]) return false;
    snprintf(dimension->name.text, sizeof dimension->name.text, "%.*s", (int)length, text);
    text += length + 1;
    if (!take_buckets(&text, &dimension->buckets)) return false;
    if (*text != ';') return !*text;
    text++;
  }
  return false;
}

static const struct parameter {
  const char *name, *form;
  bool (*read)(parameters_t *self, const char *text);
} parameters[] = {
    {"precision", "model, tf32, fp16 or bf16", read_precision},
    {"kernels", "auto or library", read_kernels},
    {"threads", "a number up to 256", read_threads},
    {"intra_op_thread_count", "a number up to 256", read_threads},
    {"lanes", "a number up to 32", read_lanes},
    {"batch_buckets", "rising sizes, as in 1,4,16", read_batch_buckets},
    {"shape_buckets", "up to four dimensions with rising sizes, as in height=64,128;width=64,128", read_shape_buckets},
    {"kv_cache", "a number of tokens", read_kv_cache},
    {"cache", "a folder, or off", read_cache},
    {"plan_cache_bytes", "a number of bytes", read_plan_cache},
    {"allow_device_code", "true or false", read_device_code},
};

// These tune the workings of the ONNX Runtime back end, and a repository that was written for it may have them.
static const char *const without_effect[] = {"inter_op_thread_count",
                                             "execution_mode",
                                             "enable_mem_arena",
                                             "enable_mem_pattern",
                                             "arena_extend_strategy",
                                             "gpu_mem_limit",
                                             "cudnn_conv_*",
                                             "do_copy_in_default_stream",
                                             "memory.*",
                                             "session.*"};

static weft_status_t refuse_unknown(const char *name) {
  weft_report_failure(WEFT_ERROR_ARGUMENT, "there is no parameter \"%s\"; there are", name);
  for (size_t i = 0; i < COUNT(parameters); i++)
    weft_report_failure(WEFT_ERROR_ARGUMENT, "%s%s %s", weft_last_error(), i ? "," : "", parameters[i].name);
  return WEFT_ERROR_ARGUMENT;
}

static weft_status_t read_one(parameters_t *self, const char *name, const char *text) {
  for (const struct parameter *known = parameters; known < parameters + COUNT(parameters); known++) {
    if (strcmp(known->name, name) != 0) continue;
    REQUIRE(known->read(self, text), "the parameter \"%s\" is \"%s\", and must be %s", name, text, known->form);
    return WEFT_OK;
  }
  for (size_t i = 0; i < COUNT(without_effect); i++) {
    if (fnmatch(without_effect[i], name, 0) != 0) continue;
    warn_of(error_of(weft_report_failure(WEFT_ERROR_ARGUMENT, "ONNX Runtime's parameter \"%s\" has no effect", name)));
    return WEFT_OK;
  }
  return refuse_unknown(name);
}

weft_status_t parameters_read(json_t *config, parameters_t *out_parameters) {
  *out_parameters = (parameters_t){.engine = WEFT_ENGINE_OPTIONS_INIT};
  const char *name;
  json_t *value;
  json_object_foreach(json_object_get(config, "parameters"), name, value) {
    const char *text = json_string_value(json_object_get(value, "string_value"));
    TRY(read_one(out_parameters, name, text ? text : ""));
  }
  return WEFT_OK;
}
