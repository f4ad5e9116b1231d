// weft bench: the latency of a launch and its wait, as the host sees it, with one thread for each session.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/job.h"
#include "common/json.h"

// A loop ends at whichever comes first, and never before one run of a count above 0.
typedef struct limit {
  size_t count;
  double seconds;
} limit_t;

static const limit_t default_warmup = {50, 1};
static const limit_t default_timing = {1000, 3};
static const limit_t device_timing = {200, 1};

// Each launch of a decoder with a tied cache adds to it, so it is emptied whenever it has no room for another.
typedef struct filling {
  int64_t launches, most;  // `most` is 0 for any other model.
} filling_t;

typedef struct worker {
  weft_session_t *session;
  const weft_input_t *request;  // Where values decide shapes, each run must find those. Else NULL.
  size_t input_count;
  void **outputs;  // Host memory, with --transfers.
  filling_t filling;
  pthread_t thread;
  limit_t limit;
  double *samples;  // Microseconds; NULL while warming up.
  size_t done;
  char error[1024];  // The library's message stays with its thread.
} worker_t;

typedef struct report {
  size_t iterations;  // Over all sessions.
  double p50_us, p99_us, throughput;
  double gpu_us;  // NaN on the CPU.
} report_t;

static limit_t choose_limit(int64_t given, limit_t fallback) {
  return given == NOT_GIVEN ? fallback : (limit_t){(size_t)given, INFINITY};
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// By nearest rank. Sorts the samples.
static double percentile(double *samples, size_t count, size_t percent) {
  qsort(samples, count, sizeof *samples, compare_doubles);
  return samples[(count * percent + 99) / 100 - 1];
}

static filling_t find_filling(const job_t *job) {
  const char *text = weft_graph_metadata(job->graph, WEFT_KV_CAPACITY_KEY);
  int64_t capacity;
  if (!text || !parse_number(text, 1, INT32_MAX, &capacity)) return (filling_t){0};
  int64_t tokens = 1;
  for (size_t i = 0; i < job->inputs.count; i++) {
    const char *name = weft_graph_input_name(job->graph, i);
    if (find_word((const char *[]){"input_ids", "inputs_embeds", NULL}, name) >= 0 &&
        job->inputs.tensors[i].type.dims[1])
      tokens = job->inputs.tensors[i].type.dims[1];
  }
  return (filling_t){.most = capacity / tokens};
}

// Comes before each launch.
static weft_status_t make_room(weft_session_t *session, filling_t *filling) {
  if (!filling->most || filling->launches++ < filling->most) return WEFT_OK;
  filling->launches = 1;
  return weft_session_reset_state(session, WEFT_KV_LENGTH_STATE);
}

static weft_status_t run_once(const worker_t *worker) {
  if (worker->request) return weft_session_infer(worker->session, worker->request, worker->input_count);
  weft_status_t status = weft_session_launch(worker->session, NULL);
  return status == WEFT_OK ? weft_session_wait(worker->session) : status;
}

static void *work(void *argument) {
  worker_t *worker = argument;
  double now = seconds_now();
  double deadline = now + worker->limit.seconds;
  for (worker->done = 0; worker->done < worker->limit.count && now < deadline; worker->done++) {
    double start = now;
    if (make_room(worker->session, &worker->filling) != WEFT_OK || run_once(worker) != WEFT_OK) {
      snprintf(worker->error, sizeof worker->error, "%s", weft_last_error());
      break;
    }
    now = seconds_now();
    if (worker->samples) worker->samples[worker->done] = (now - start) * 1e6;
  }
  return NULL;
}

// Each worker gets `limit.count` of the samples, if there are any. The first works on this thread.
static bool run_workers(worker_t *workers, size_t count, limit_t limit, double *samples) {
  for (size_t i = 0; i < count; i++) {
    workers[i].limit = limit;
    workers[i].samples = samples ? samples + i * limit.count : NULL;
  }
  size_t started = 1;
  while (started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0) started++;
  work(&workers[0]);
  for (size_t i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
  for (size_t i = 0; i < count; i++) {
    if (*workers[i].error) return fail("%s", workers[i].error);
  }
  return started == count || fail("only %zu of %zu threads could be started", started, count);
}

static bool time_on_host(worker_t *workers, size_t count, limit_t limit, report_t *report) {
  double *samples = allocate(count * limit.count, sizeof *samples);
  double start = seconds_now();
  bool timed = run_workers(workers, count, limit, samples);
  double elapsed = seconds_now() - start;
  if (timed) {
    for (size_t i = 0; i < count; i++) {
      memmove(samples + report->iterations, workers[i].samples, workers[i].done * sizeof *samples);
      report->iterations += workers[i].done;
    }
    report->p50_us = percentile(samples, report->iterations, 50);
    report->p99_us = percentile(samples, report->iterations, 99);
    report->throughput = (double)report->iterations / elapsed;
  }
  free(samples);
  return timed;
}

// Apart from the host's timing, which the events would slow, and with one session alone.
static bool time_on_device(const job_t *job, report_t *report) {
  if (weft_engine_device(job->engine)->device != WEFT_DEVICE_CUDA) return true;
  double *samples = allocate(device_timing.count, sizeof *samples);
  double deadline = seconds_now() + device_timing.seconds;
  size_t done = 0;
  filling_t filling = find_filling(job);
  bool timed;
  do {
    timed = succeeded(make_room(job->session, &filling)) && succeeded(weft_session_time(job->session, &samples[done]));
    done++;
  } while (timed && done < device_timing.count && seconds_now() < deadline);
  report->gpu_us = percentile(samples, done, 50);
  free(samples);
  return timed;
}

static weft_status_t bind_host_memory(const job_t *job, worker_t *worker) {
  const weft_plan_info_t *plan = weft_plan_info(weft_session_plan(job->session));
  weft_status_t status = WEFT_OK;
  for (size_t i = 0; status == WEFT_OK && i < job->inputs.count; i++)
    status = weft_session_bind_input(worker->session, weft_graph_input_name(job->graph, i), &job->inputs.tensors[i]);
  worker->outputs = allocate(plan->output_count + 1, sizeof *worker->outputs);
  for (size_t i = 0; status == WEFT_OK && i < plan->output_count; i++) {
    size_t bytes = weft_type_bytes(&plan->output_types[i]);
    worker->outputs[i] = allocate(bytes + 1, 1);
    status = weft_session_bind_output(worker->session, i, worker->outputs[i], bytes);
  }
  return status;
}

static bool open_worker(const job_t *job, bool transfers, worker_t *worker) {
  return succeeded(weft_session_create(job->engine, &worker->session)) &&
         succeeded(transfers ? bind_host_memory(job, worker) : set_inputs(job, worker->session)) &&
         succeeded(weft_session_prepare(worker->session));
}

static void close_worker(worker_t *worker) {
  weft_session_destroy(worker->session);
  for (void **output = worker->outputs; output && *output; output++) free(*output);
  free(worker->outputs);
}

// NULL if no input's values decide a shape.
static weft_input_t *whole_request(const job_t *job) {
  size_t count = job->inputs.count;
  bool *decides = allocate(count, sizeof *decides);
  bool is_needed = weft_graph_find_shape_inputs(job->graph, decides) != WEFT_OK || memchr(decides, true, count);
  free(decides);
  weft_input_t *request = is_needed ? allocate(count, sizeof *request) : NULL;
  for (size_t i = 0; request && i < count; i++)
    request[i] = (weft_input_t){weft_graph_input_name(job->graph, i), job->inputs.tensors[i]};
  if (request) notice("the inputs' values decide shapes, so each run also copies the inputs and finds the shapes");
  return request;
}

static bool measure(const job_t *job, const command_t *command, report_t *out_report) {
  *out_report = (report_t){.gpu_us = NAN};
  size_t count = (size_t)command->sessions;
  worker_t *workers = allocate(count, sizeof *workers);
  weft_input_t *request = whole_request(job);
  for (size_t i = 0; i < count; i++)
    workers[i] = (worker_t){.request = request, .input_count = job->inputs.count, .filling = find_filling(job)};
  bool ready = true;
  for (size_t i = 0; ready && i < count; i++) ready = open_worker(job, command->transfers, &workers[i]);
  if (ready) progress("timing");
  bool measured = ready && run_workers(workers, count, choose_limit(command->warmup, default_warmup), NULL) &&
                  time_on_host(workers, count, choose_limit(command->iterations, default_timing), out_report) &&
                  time_on_device(job, out_report);
  for (size_t i = 0; i < count; i++) close_worker(&workers[i]);
  free(workers);
  free(request);
  return measured;
}

static json_t *json_from_versions(const weft_device_info_t *device) {
  json_t *versions = json_pack("{s:s}", "weft", weft_version());
  if (device->device == WEFT_DEVICE_CUDA) {
    json_object_set_new(versions, "driver", json_integer(device->driver_version));
    json_object_set_new(versions, "cuda", json_integer(device->runtime_version));
    json_object_set_new(versions, "cublaslt", json_integer(device->cublaslt_version));
    json_object_set_new(versions, "cudnn", json_integer(device->cudnn_version));
  }
  return versions;
}

static json_t *json_from_report(const job_t *job, const command_t *command, const report_t *report) {
  const weft_device_info_t *device = weft_engine_device(job->engine);
  json_t *shapes = json_object();
  for (size_t i = 0; i < job->inputs.count; i++) {
    json_t *name = json_from_text(weft_graph_input_name(job->graph, i));
    json_object_set_new(shapes, json_string_value(name), json_from_shape(job->graph, &job->inputs.tensors[i].type));
    json_decref(name);
  }
  json_t *root = json_object();
  json_object_set_new(root, "device", json_from_text(device->name));
  if (device->instruction_set) {
    json_object_set_new(root, "instruction_set", json_string(device->instruction_set));
    json_object_set_new(root, "threads", json_integer((json_int_t)device->threads));
  }
  json_object_set_new(root, "precision", json_string(precision_names[command->engine.precision]));
  json_object_set_new(root, "shapes", shapes);
  json_object_set_new(root, "sessions", json_integer(command->sessions));
  json_object_set_new(root, "iterations", json_integer((json_int_t)report->iterations));
  json_object_set_new(root, "transfers", json_boolean(command->transfers));
  json_object_set_new(root, "p50_us", json_real(report->p50_us));
  json_object_set_new(root, "p99_us", json_real(report->p99_us));
  json_object_set_new(root, "gpu_us", isnan(report->gpu_us) ? json_null() : json_real(report->gpu_us));
  json_object_set_new(root, "throughput", json_real(report->throughput));
  json_object_set_new(root, "compile_ms", json_real(job->compile_seconds * 1e3));
  json_object_set_new(root, "kernels", json_integer((json_int_t)weft_session_kernel_count(job->session)));
  json_object_set_new(root, "device_bytes", json_integer((json_int_t)weft_session_device_bytes(job->session)));
  json_object_set_new(root, "versions", json_from_versions(device));
  return root;
}

static void print_report(const job_t *job, const command_t *command, const report_t *report) {
  const weft_device_info_t *device = weft_engine_device(job->engine);
  print_line("device      %s, precision %s", device->name, precision_names[command->engine.precision]);
  if (device->instruction_set)
    print_line("threads     %u, with %s instructions", (unsigned)device->threads, device->instruction_set);
  for (size_t i = 0; i < job->inputs.count; i++) {
    print_line("input       %s %s", weft_graph_input_name(job->graph, i),
               weft_type_label(NULL, &job->inputs.tensors[i].type).text);
  }
  print_line("latency     p50 %.1f us, p99 %.1f us, %s host copies", report->p50_us, report->p99_us,
             command->transfers ? "with" : "without");
  if (!isnan(report->gpu_us)) print_line("on the GPU  %.1f us", report->gpu_us);
  print_line("throughput  %.1f runs/s (runs: %zu, sessions: %zu)", report->throughput, report->iterations,
             (size_t)command->sessions);
  print_line("compile     %.1f ms", job->compile_seconds * 1e3);
  print_line("kernels     %zu", weft_session_kernel_count(job->session));
  print_line("memory      %s", size_label(weft_session_device_bytes(job->session)).text);
  print("versions    weft %s", weft_version());
  if (device->device == WEFT_DEVICE_CUDA) {
    print(", driver %u, CUDA %u, cuBLASLt %u, cuDNN %u", device->driver_version, device->runtime_version,
          device->cublaslt_version, device->cudnn_version);
  }
  end_line();
}

static bool bench(job_t *job, const command_t *command) {
  report_t report;
  if (!load_model(job, command) || !gather_inputs(command, job->graph, INPUTS_FOR_TIMING, &job->inputs) ||
      !compile_job(job, command) || !measure(job, command, &report)) {
    return false;
  }
  if (command->json) return print_json(json_from_report(job, command, &report));
  print_report(job, command, &report);
  return true;
}

const verb_t bench_verb = {
    .name = "bench",
    .summary = "Measure a model's latency and throughput.",
    .example = "weft bench model.onnx --shape input_ids=1x128 --precision fp16 --json",
    .options = OPTIONS_ENGINE | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_BENCH,
    .act = bench,
};
