// The survey and the checks run in a child process, which tells of its progress through a pipe. When one crashes, hangs
// or loses the device, the route that it was on fails, and another child goes on from the next. The parent never loads
// CUDA, which would not survive a fork.
#define _GNU_SOURCE  // For strsignal().
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "doctor/doctor.h"

#define SET_TEXT(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

// A route that takes this share of the whole time has hung.
static const double LONGEST_ROUTE = 1.0 / 3;

typedef struct message {
  enum { FOUND, OPENED, STARTED, JUDGED, CHECK_ENDED, GAVE_UP, FINISHED } kind;
  double time;  // When a route started or was judged.
  union {
    finding_t finding;
    result_t result;  // Of GAVE_UP, only the reason.
  };
} message_t;

typedef struct worker {
  pid_t process;
  int pipe;
} worker_t;

// Where the checks of a device stand.
typedef struct position {
  const command_t *command;
  weft_device_t device;
  size_t check, route;
} position_t;

static void send_message(int pipe, const message_t *message) {
  for (size_t sent = 0; sent < sizeof *message;) {
    ssize_t count = write(pipe, (const char *)message + sent, sizeof *message - sent);
    if (count < 0 && errno != EINTR) _exit(EXIT_FAILURE);
    if (count > 0) sent += count;
  }
}

// False if the worker has ended, or the time has come.
static bool receive_message(const worker_t *worker, double deadline, message_t *out_message) {
  for (size_t received = 0; received < sizeof *out_message;) {
    double left = deadline - seconds_now();
    if (worker->process < 0 || left <= 0) return false;
    if (poll(&(struct pollfd){worker->pipe, POLLIN, 0}, 1, (int)ceil(1e3 * left)) <= 0) continue;
    ssize_t count = read(worker->pipe, (char *)out_message + received, sizeof *out_message - received);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) received += count;
  }
  return true;
}

static worker_t start_worker(void (*work)(int pipe, position_t position), position_t position) {
  int ends[2];
  if (pipe(ends) != 0) return (worker_t){-1, -1};
  signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.
  fflush(NULL);
  pid_t process = fork();
  if (process == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(STDERR_FILENO, STDOUT_FILENO);  // What a library prints must not spoil the JSON.
    close(ends[0]);
    work(ends[1], position);
    send_message(ends[1], &(message_t){.kind = FINISHED});
    _exit(EXIT_SUCCESS);
  }
  close(ends[1]);
  return (worker_t){process, ends[0]};
}

static bool reap(pid_t process, double seconds, int *out_status) {
  for (double deadline = seconds_now() + seconds; waitpid(process, out_status, WNOHANG) == 0;) {
    if (seconds_now() >= deadline) return false;
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
  }
  return true;
}

// Says how it ended. One that is stuck inside the driver may not even die, and is then left behind.
static weft_label_t end_worker(const worker_t *worker, bool is_late) {
  weft_label_t ending = {"it gave no answer in time"};
  int status = 0;
  if (worker->process < 0) {
    SET_TEXT(ending.text, "no process could be started for it: %s", strerror(errno));
  } else if (is_late || !reap(worker->process, 2, &status)) {
    kill(worker->process, SIGKILL);
    reap(worker->process, 1, &status);
  } else if (WIFSIGNALED(status)) {
    SET_TEXT(ending.text, "it crashed: %s", strsignal(WTERMSIG(status)));
  } else {
    SET_TEXT(ending.text, "it ended the process, with status %d", WEXITSTATUS(status));
  }
  if (worker->pipe >= 0) close(worker->pipe);
  return ending;
}

// Gives the list with room for one more.
static void *grow(void *items, size_t count, size_t size) {
  if (count & (count - 1)) return items;
  void *larger = allocate(2 * count, size);
  if (count) memcpy(larger, items, count * size);
  free(items);
  return larger;
}

static void send_finding(void *pipe, const weft_survey_item_t *found) {
  message_t message = {.kind = FOUND};
  SET_TEXT(message.finding.kind, "%s", found->kind);
  SET_TEXT(message.finding.name, "%s", found->name);
  SET_TEXT(message.finding.details, "%s", found->details);
  SET_TEXT(message.finding.file, "%s", found->file);
  SET_TEXT(message.finding.problem, "%s", found->problem);
  send_message(*(int *)pipe, &message);
}

static void run_survey(int pipe, position_t position) {
  (void)position;
  weft_survey(send_finding, &pipe);
}

// It has half the time, so that the CPU is checked even if the driver hangs.
void survey_machine(examination_t *examination) {
  progress("looking for libraries and GPUs");
  double deadline = (examination->start + examination->deadline) / 2;
  worker_t worker = start_worker(run_survey, (position_t){0});
  message_t message;
  bool is_heard;
  while ((is_heard = receive_message(&worker, deadline, &message)) && message.kind == FOUND) {
    examination->findings = grow(examination->findings, examination->finding_count, sizeof(finding_t));
    examination->findings[examination->finding_count++] = message.finding;
  }
  weft_label_t ending = end_worker(&worker, seconds_now() >= deadline);
  size_t count = examination->finding_count;
  if (!is_heard) {
    SET_TEXT(examination->survey_failure, "the search for libraries and GPUs failed after %s: %s",
             count ? examination->findings[count - 1].name : "its start", ending.text);
  }
}

static void send_route(void *pipe, const weft_route_report_t *report) {
  static const outcome_t outcomes[] = {
      [WEFT_VERDICT_PASSED] = PASSED, [WEFT_VERDICT_FAILED] = FAILED, [WEFT_VERDICT_DECLINED] = DECLINED};
  message_t message = {.kind = report->verdict == WEFT_VERDICT_STARTED ? STARTED : JUDGED};
  message.result =
      (result_t){.outcome = outcomes[report->verdict], .variants = report->variants, .error = report->error};
  message.time = seconds_now();
  SET_TEXT(message.result.route, "%s", report->route);
  SET_TEXT(message.result.reason, "%s", report->reason);
  send_message(*(int *)pipe, &message);
}

// Moves on to a check that the command asks for. False if there is none left.
static bool find_check(position_t *position) {
  const char *only = position->command->check;
  const char *name;
  while ((name = weft_doctor_check_name(position->check)) && only && strcmp(name, only) != 0) position->check++;
  return name;
}

static void pass_check(position_t *position) {
  position->check++;
  position->route = 0;
}

static void run_checks(int pipe, position_t position) {
  weft_doctor_t *doctor;
  weft_status_t status = weft_doctor_create(position.device, position.command->engine.device_index, &doctor);
  if (status == WEFT_OK) send_message(pipe, &(message_t){.kind = OPENED});
  for (; status == WEFT_OK && find_check(&position); pass_check(&position)) {
    status = weft_doctor_check(doctor, position.check, position.route, send_route, &pipe);
    if (status == WEFT_OK) send_message(pipe, &(message_t){.kind = CHECK_ENDED});
  }
  if (status != WEFT_OK) {
    message_t message = {.kind = GAVE_UP};
    SET_TEXT(message.result.reason, "%s", weft_last_error());
    send_message(pipe, &message);
  }
  weft_doctor_destroy(doctor);
}

static void add_result(examination_t *examination, const position_t *position, bool is_of_check, result_t result) {
  result.device = position->device;
  result.check = is_of_check ? weft_doctor_check_name(position->check) : NULL;
  examination->results = grow(examination->results, examination->result_count, sizeof result);
  examination->results[examination->result_count++] = result;
}

// What a worker was last heard to be doing.
typedef struct activity {
  enum { OPENING, PREPARING, RUNNING, BETWEEN_ROUTES } stage;
  result_t result;
  double since;
} activity_t;

// Follows a worker until it stops. False if it did not get through the checks.
static bool follow(examination_t *examination, const worker_t *worker, position_t *position, activity_t *activity,
                   double *out_deadline) {
  double longest = LONGEST_ROUTE * (examination->deadline - examination->start);
  for (message_t message;;) {
    *out_deadline = fmin(examination->deadline, activity->stage == RUNNING ? activity->since + longest : INFINITY);
    if (!receive_message(worker, *out_deadline, &message)) return false;
    if (message.kind == GAVE_UP) {
      SET_TEXT(activity->result.reason, "%s", message.result.reason);
      return false;
    }
    if (message.kind == STARTED) {
      *activity = (activity_t){RUNNING, message.result, message.time};
      progress("%s: %s", device_label(examination, position->device).text, message.result.route);
    } else if (message.kind == JUDGED) {
      message.result.seconds = message.time - activity->since;
      add_result(examination, position, true, message.result);
      position->route++;
      *activity = (activity_t){.stage = BETWEEN_ROUTES};
    } else {
      if (message.kind == CHECK_ENDED) pass_check(position);
      if (!find_check(position)) return true;
      *activity = (activity_t){.stage = PREPARING};
      progress("%s: compiling %s", device_label(examination, position->device).text,
               weft_doctor_check_name(position->check));
    }
  }
}

// False if no other worker need be started.
static bool run_worker(examination_t *examination, position_t *position) {
  worker_t worker = start_worker(run_checks, *position);
  activity_t activity = {.stage = OPENING};
  double deadline;
  bool is_done = follow(examination, &worker, position, &activity, &deadline);
  bool is_late = seconds_now() >= deadline;
  weft_label_t ending = end_worker(&worker, is_late);
  bool is_out_of_time = is_late && deadline == examination->deadline;
  if (is_done || (is_out_of_time && activity.stage != RUNNING)) return false;
  // Between routes, a worker stops only because the last one, which has failed for it, lost the device.
  if (activity.stage == BETWEEN_ROUTES && *activity.result.reason) return true;
  result_t *result = &activity.result;
  result->outcome = is_out_of_time ? SKIPPED : FAILED;
  if (!*result->reason) SET_TEXT(result->reason, "%s", is_out_of_time ? "the time ran out" : ending.text);
  if (activity.stage == RUNNING) result->seconds = seconds_now() - activity.since;
  add_result(examination, position, activity.stage != OPENING, *result);
  if (activity.stage == OPENING) {
    while (weft_doctor_check_name(position->check)) pass_check(position);
  } else if (activity.stage == RUNNING && !is_out_of_time) {
    position->route++;
  } else {
    pass_check(position);
  }
  return true;
}

void check_device(examination_t *examination, weft_device_t device) {
  position_t position = {.command = examination->command, .device = device};
  while (find_check(&position) && seconds_now() < examination->deadline && run_worker(examination, &position)) continue;
  for (; find_check(&position); pass_check(&position))
    add_result(examination, &position, true, (result_t){.outcome = SKIPPED, .reason = "the time ran out"});
}
