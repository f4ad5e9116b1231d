// Refusing options that contradict each other or would have no effect.
#include <stdio.h>
#include <string.h>

#include "common/options/table.h"

bool was_given(const command_t *command, const char *option) {
  for (size_t i = 0; i < option_count; i++) {
    if (command->given[i] && strcmp(option_table[i].name, option) == 0) return true;
  }
  return false;
}

bool refuse_options(const command_t *command, const char *names, const char *needs) {
  for (const char *name = names; *name; name += strspn(name, " ")) {
    char option[32];
    size_t length = strcspn(name, " ");
    snprintf(option, sizeof option, "%.*s", (int)length, name);
    if (was_given(command, option)) return fail("--%s has no effect without %s", option, needs);
    name += length;
  }
  return true;
}

bool check_options_act(const verb_t *verb, const command_t *command) {
  weft_device_t device = command->engine.device;
  if (command->json && command->dot) return fail("give --json or --dot, not both");
  if (command->resume && command->overwrite) return fail("give --resume or --overwrite, not both");
  if (verb->options & OPTIONS_RECORD && !command->record && !refuse_options(command, "record-level blocks", "--record"))
    return false;
  if (verb->options & OPTIONS_RUN && !command->checks_run &&
      !refuse_options(command, "tolerance", "--check or --expect"))
    return false;
  if (device != WEFT_DEVICE_AUTO && device != WEFT_DEVICE_CPU &&
      !refuse_options(command, "threads", "--device cpu or auto"))
    return false;
  if (verb->options & OPTIONS_INSPECT) {
    return refuse_options(command, "threads cache", "a verb that runs the model") &&
           (command->plan ||
            refuse_options(command, "input dim shape device precision kernels lanes no-optimize", "--plan"));
  }
  if (!(verb->options & OPTIONS_CONVERT)) return true;
  if (command->tune) return refuse_options(command, "threads", "a verb that runs on the CPU");
  return refuse_options(command, "dim shape device kernels lanes threads cache no-optimize", "--tune") &&
         (command->engine.precision != WEFT_PRECISION_TF32 ||
          fail("--precision tf32 cannot be stored, and has no effect without --tune")) &&
         (command->engine.precision == WEFT_PRECISION_FP16 || command->weight_bits ||
          refuse_options(command, "input", "--tune, --quantize or --precision fp16"));
}
