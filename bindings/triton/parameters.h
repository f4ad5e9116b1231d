// The `parameters` of a model's configuration.
#pragma once

#include <jansson.h>

#include "translate.h"

enum { MOST_BUCKETS = 64, MOST_DIMENSIONS = 4 };

// Sizes to pad to, rising.
typedef struct buckets {
  size_t count;
  int64_t sizes[MOST_BUCKETS];
} buckets_t;

// The smallest that is large enough, or else `size` itself.
int64_t buckets_round_up(const buckets_t *buckets, int64_t size);

typedef struct parameters {
  weft_engine_options_t engine;  // Its text belongs to the configuration.
  int64_t kv_cache;              // Its capacity, or 0.
  bool allows_device_code;
  buckets_t batch_buckets;  // Empty if none were given.
  size_t dimension_count;
  struct dimension {
    weft_label_t name;
    buckets_t buckets;
  } dimensions[MOST_DIMENSIONS];
} parameters_t;

// Fails, naming it, for one that is unknown or has a bad value.
weft_status_t parameters_read(json_t *config, parameters_t *out_parameters);
