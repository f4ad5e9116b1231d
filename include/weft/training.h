/**
 * Training. A trainer turns a model into a graph whose one launch is a whole step: forward, loss, backward, clipping
 * and update. Parameters, the optimiser's moments, the step count and the random state are that graph's states.
 */
#ifndef WEFT_TRAINING_H
#define WEFT_TRAINING_H

#include "weft/state.h"

WEFT_BEGIN_DECLS

typedef enum weft_loss {
  WEFT_LOSS_CROSS_ENTROPY = 0, /**< Of scores[..., classes] and i64 targets[...], as a mean. */
  WEFT_LOSS_MSE = 1,           /**< Of values and targets of one type. */
  WEFT_LOSS_OUTPUT = 2,        /**< The output's mean is the loss, and the trainer adds no input for targets. */
} weft_loss_t;

typedef enum weft_optimizer {
  WEFT_OPTIMIZER_SGD = 0,
  WEFT_OPTIMIZER_ADAM = 1,
  WEFT_OPTIMIZER_ADAMW = 2
} weft_optimizer_t;
typedef enum weft_schedule { WEFT_SCHEDULE_CONSTANT = 0, WEFT_SCHEDULE_COSINE = 1 } weft_schedule_t;

/** Each means what it does in PyTorch. WEFT_TRAINING_OPTIONS_INIT gives PyTorch's defaults, so 0 means 0. */
typedef struct weft_training_options {
  uint32_t struct_size;
  weft_loss_t loss;
  const char *output; /**< Which output the loss takes. NULL: the first. */
  weft_optimizer_t optimizer;
  double learning_rate, momentum, beta1, beta2, epsilon, weight_decay;
  double max_gradient_norm;    /**< Of all the gradients together. 0: no clipping. */
  uint64_t accumulation_steps; /**< Launches for each update. */
  weft_schedule_t schedule;
  uint64_t warmup_steps, total_steps; /**< Counted in updates. */
  double min_learning_rate;
  uint64_t seed;        /**< For dropout, and for parameters that have no initialiser. */
  uint64_t counts_rows; /**< Not 0: the step has the input WEFT_ROWS. */
} weft_training_options_t;

/** As a `weight_decay`: WEFT_ADAMW_DECAY for AdamW, and else 0. */
#define WEFT_USUAL_DECAY (-1.0)
#define WEFT_ADAMW_DECAY 0.01

/** Cross-entropy and plain SGD at a constant rate of 0.001. */
#define WEFT_TRAINING_OPTIONS_INIT                                                                                 \
  {                                                                                                                \
    sizeof(weft_training_options_t), WEFT_LOSS_CROSS_ENTROPY, NULL, WEFT_OPTIMIZER_SGD, 1e-3, 0, 0.9, 0.999, 1e-8, \
        WEFT_USUAL_DECAY, 0, 1, WEFT_SCHEDULE_CONSTANT, 0, 0, 0, 0, 0                                              \
  }

/**
 * Overwrites each option that the graph's metadata gives, as "training.learning_rate" does. `output` may then belong to
 * the graph. On failure nothing changes.
 */
WEFT_API weft_status_t weft_training_options_read(const weft_graph_t *graph, weft_training_options_t *options);

/** One thread at a time. */
typedef struct weft_trainer weft_trainer_t;

/** The input that takes the targets. */
#define WEFT_TARGET "target"

/** With `counts_rows`, an i64 of rank 0: how many of the batch's rows are real. The loss leaves out the rest. */
#define WEFT_ROWS "training.rows"

/** The state, one f64 of rank 0, that holds the rate which the schedule starts from. The caller may set it. */
#define WEFT_LEARNING_RATE "training.learning_rate"

/**
 * Trains every float weight that is not frozen and that the loss depends on.
 *
 * @param model           Borrowed; may be destroyed once this returns. Its metadata sets no option by itself.
 * @param options         NULL selects the defaults.
 * @param engine_options  Likewise.
 * @param out_trainer     Free with weft_trainer_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_trainer_create(const weft_graph_t *model, const weft_training_options_t *options,
                                           const weft_engine_options_t *engine_options, weft_trainer_t **out_trainer);

/** Accepts NULL. */
WEFT_API void weft_trainer_destroy(weft_trainer_t *trainer);

/**
 * Give it each batch with weft_session_infer(), or bind and launch: each launch is a step, and its output 0 is the
 * loss, one f32. A step that meets a bad class or index changes nothing. Belongs to the trainer.
 */
WEFT_API weft_session_t *weft_trainer_session(weft_trainer_t *trainer);

/** The graph of a step. The model's nodes and values have their own ids in it. */
WEFT_API const weft_graph_t *weft_trainer_graph(const weft_trainer_t *trainer);

/** The launches so far, those before a checkpoint included. Waits. */
WEFT_API weft_status_t weft_trainer_steps(weft_trainer_t *trainer, uint64_t *out_steps);

/**
 * The model with its present weights, and with all that a trainer needs to go on: as weights that no node reads, as
 * metadata and as tuning results. It runs as an inference model, and weft_graph_save() makes it an atomic checkpoint.
 * Waits.
 *
 * @param out_graph  Free with weft_graph_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_trainer_checkpoint(weft_trainer_t *trainer, weft_graph_t **out_graph);

/** Goes on from a checkpoint, with the options that it was made with, to the same bits as a run that never stopped. */
WEFT_API weft_status_t weft_trainer_resume(const weft_graph_t *checkpoint, const weft_engine_options_t *engine_options,
                                           weft_trainer_t **out_trainer);

WEFT_END_DECLS
#endif
