// weft profile: the time of each step inside real replays.
#include "verbs/profile.h"

#include <inttypes.h>

enum { GPU_ITERATIONS = 100, CPU_ITERATIONS = 20, REFERENCE_ITERATIONS = 3, SHOWN_ORIGINS = 3 };

static int64_t usual_iterations(const job_t *job) {
  weft_device_t device = weft_engine_device(job->engine)->device;
  if (device == WEFT_DEVICE_REFERENCE) return REFERENCE_ITERATIONS;
  return device == WEFT_DEVICE_CUDA ? GPU_ITERATIONS : CPU_ITERATIONS;
}

static void print_step(const job_t *job, size_t index, const weft_step_profile_t *measured) {
  const weft_step_info_t *step = weft_plan_step(weft_session_plan(job->session), index);
  print("%5zu %4" PRIu32 " %10.2f %7.2f %7.1f%% ", index, step->lane, measured->time_ns / 1e3, measured->gap_ns / 1e3,
        100 * measured->critical_share);
  if (measured->roofline_ns > 0) {
    print("%9.1fx", measured->time_ns / measured->roofline_ns);
  } else {
    print("%10s", "-");
  }
  print("  %-9s %s", profiled_library(job, step), step->op);
  for (size_t i = 0; i < step->origin_count && i < SHOWN_ORIGINS; i++)
    print("%s%s", i ? ", " : ": ", weft_node_display_name(job->graph, step->origins[i]).text);
  if (step->origin_count > SHOWN_ORIGINS) print(" and %zu more", step->origin_count - SHOWN_ORIGINS);
  end_line();
}

static void print_profile(const job_t *job, const weft_profile_t *profile) {
  const weft_profile_info_t *info = weft_profile_info(profile);
  double steps_ns = 0;
  print_line(" step lane    time us  gap us critical   roofline  library   op and nodes");
  for (size_t i = 0; i < info->step_count; i++) {
    print_step(job, i, weft_profile_step(profile, i));
    steps_ns += weft_profile_step(profile, i)->time_ns;
  }
  end_line();
  print("device  %s", weft_engine_device(job->engine)->name);
  if (info->bytes_per_ns > 0) print(", %.0f GB/s at peak", info->bytes_per_ns);
  end_line();
  print_line("replay  %.2f us, the median of %zu", info->replay_ns / 1e3, info->iterations);
  print_line("steps   %.2f us in all", steps_ns / 1e3);
}

static bool report(const job_t *job, const command_t *command, const weft_profile_t *profile) {
  if (command->trace && !write_trace(job, profile, command->trace)) return false;
  if (command->destination && !(succeeded(weft_profile_set_costs(profile, job->loaded)) &&
                                succeeded(weft_graph_save(job->graph, command->destination)))) {
    return false;
  }
  if (command->json) return print_profile_as_json(job, profile);
  print_profile(job, profile);
  return true;
}

static bool profile_job(job_t *job, const command_t *command) {
  if (!load_model(job, command) || !gather_inputs(command, job->graph, INPUTS_FOR_TIMING, &job->inputs) ||
      !compile_job(job, command)) {
    return false;
  }
  int64_t iterations = command->iterations;
  if (iterations == NOT_GIVEN) iterations = usual_iterations(job);
  size_t stages = weft_session_stage_count(job->session);
  if (stages > 1) notice("sizes depend on the data, so the model runs in %zu stages; this profiles the last", stages);
  progress("profiling");
  weft_profile_t *profile;
  bool done =
      succeeded(weft_session_profile(job->session, (size_t)iterations, &profile)) && report(job, command, profile);
  weft_profile_destroy(profile);
  return done;
}

const verb_t profile_verb = {
    .name = "profile",
    .summary = "Show where the time of a launch goes, step by step.",
    .example = "weft profile model.onnx --precision fp16 --trace trace.json",
    .options = OPTIONS_ENGINE | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_PROFILE,
    .act = profile_job,
};
