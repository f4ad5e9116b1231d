// A profile as JSON: the report, and the timeline.
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "verbs/profile.h"

const char *profiled_library(const job_t *job, const weft_step_info_t *step) {
  return weft_engine_device(job->engine)->device == WEFT_DEVICE_REFERENCE ? "reference" : step->library;
}

static json_t *microseconds(double nanoseconds) {
  return json_real(nanoseconds / 1e3);
}

static json_t *json_from_activities(const weft_step_profile_t *measured) {
  json_t *list = json_array();
  for (size_t i = 0; i < measured->activity_count; i++) {
    const weft_activity_t *activity = &measured->activities[i];
    json_array_append_new(list, json_pack("{s:o, s:o, s:o}", "name", json_from_text(activity->name), "start_us",
                                          microseconds(activity->start_ns), "end_us", microseconds(activity->end_ns)));
  }
  return list;
}

static json_t *json_from_step(const job_t *job, size_t index, const weft_step_profile_t *measured) {
  const weft_step_info_t *step = weft_plan_step(weft_session_plan(job->session), index);
  json_t *nodes = json_array();
  for (size_t i = 0; i < step->origin_count; i++) {
    const char *name = weft_node_name(job->graph, step->origins[i]);
    json_array_append_new(nodes, name ? json_from_text(name) : json_sprintf("#%u", step->origins[i]));
  }
  json_t *root = json_pack("{s:I, s:s, s:o, s:s, s:i}", "step", (json_int_t)index, "op", step->op, "nodes", nodes,
                           "library", profiled_library(job, step), "lane", (int)step->lane);
  json_object_set_new(root, "time_us", microseconds(measured->time_ns));
  json_object_set_new(root, "gap_us", microseconds(measured->gap_ns));
  json_object_set_new(root, "critical_share", json_real(measured->critical_share));
  json_object_set_new(root, "bytes", json_integer((json_int_t)measured->bytes));
  json_object_set_new(root, "operations", json_real(measured->operations));
  json_object_set_new(root, "roofline_us",
                      measured->roofline_ns > 0 ? microseconds(measured->roofline_ns) : json_null());
  json_object_set_new(root, "activities", json_from_activities(measured));
  return root;
}

bool print_profile_as_json(const job_t *job, const weft_profile_t *profile) {
  const weft_profile_info_t *info = weft_profile_info(profile);
  json_t *steps = json_array();
  for (size_t i = 0; i < info->step_count; i++)
    json_array_append_new(steps, json_from_step(job, i, weft_profile_step(profile, i)));
  return print_json(json_pack("{s:o, s:I, s:o, s:o}", "device", json_from_text(weft_engine_device(job->engine)->name),
                              "iterations", (json_int_t)info->iterations, "replay_us", microseconds(info->replay_ns),
                              "steps", steps));
}

// A lane is a thread. Thread 0 is left out, as viewers take it for the idle task.
static json_t *json_from_timeline(const job_t *job, const weft_profile_t *profile) {
  const weft_plan_t *plan = weft_session_plan(job->session);
  json_t *events = json_pack("[{s:s, s:s, s:i, s:{s:o}}]", "ph", "M", "name", "process_name", "pid", 1, "args", "name",
                             json_from_text(weft_engine_device(job->engine)->name));
  for (int lane = 0; lane < (int)weft_plan_info(plan)->lane_count; lane++) {
    json_array_append_new(events, json_pack("{s:s, s:s, s:i, s:i, s:{s:o}}", "ph", "M", "name", "thread_name", "pid", 1,
                                            "tid", lane + 1, "args", "name", json_sprintf("lane %d", lane)));
  }
  for (size_t i = 0; i < weft_profile_info(profile)->step_count; i++) {
    const weft_step_info_t *step = weft_plan_step(plan, i);
    const weft_step_profile_t *measured = weft_profile_step(profile, i);
    json_t *event = json_pack("{s:s, s:o, s:s, s:i, s:i}", "ph", "X", "name", json_from_text(step->label), "cat",
                              profiled_library(job, step), "pid", 1, "tid", (int)step->lane + 1);
    json_object_set_new(event, "ts", microseconds(measured->start_ns));
    json_object_set_new(event, "dur", microseconds(measured->end_ns - measured->start_ns));
    json_object_set_new(event, "args", json_from_step(job, i, measured));
    json_array_append_new(events, event);
  }
  return json_pack("{s:s, s:o}", "displayTimeUnit", "ns", "traceEvents", events);
}

bool write_trace(const job_t *job, const weft_profile_t *profile, const char *path) {
  json_t *root = json_from_timeline(job, profile);
  char *text = json_dumps(root, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
  bool written =
      text ? succeeded(weft_bytes_save(path, text, strlen(text))) : fail("cannot write %s: out of memory", path);
  free(text);
  json_decref(root);
  return written;
}
