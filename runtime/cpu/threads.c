// A job's caller offers each free helper a seat, which is a range of tasks, and takes one itself. Whoever finishes a
// range takes from the others, so a job never waits for a helper to wake, and on a quiet machine each core gets the
// same tasks at every launch and finds their data in its cache.
#include "runtime/cpu/threads.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

// A helper spins this long for its next seat before it sleeps. Waking one takes tens of microseconds.
enum { SPIN_NS = 500000, SPINS_PER_CHECK = 256 };

typedef struct crew crew_t;

typedef struct seat {
  _Alignas(WEFT_CACHE_LINE) _Atomic int64_t next;
  int64_t end;
  crew_t *crew;
  struct helper *helper;
  atomic_bool is_done;
} seat_t;

struct crew {
  const weft_job_t *job;
  void *const *operands;
  char *workspace;
  seat_t *seats;
  uint32_t seat_count;
  atomic_bool has_failed;
};

typedef struct helper {
  _Alignas(WEFT_CACHE_LINE) _Atomic(seat_t *) offer;  // NULL while it is free.
  atomic_bool is_asleep;
  sem_t bell;
  pthread_t thread;
} helper_t;

// Offers that are no seats: one holds a helper for a caller, and the other ends it.
static seat_t taken, dismissal;

static struct {  // NOLINT(clang-analyzer-optin.performance.Padding): `callers` changes often, so it has a line to
                 // itself.
  pthread_mutex_t lock;  // Guards `users`, and the starting and ending of helpers.
  size_t users;
  atomic_uint helper_count;
  atomic_uint cores;  // What callers and helpers may occupy together.
  _Alignas(WEFT_CACHE_LINE) atomic_uint callers;
  helper_t helpers[WEFT_MAX_THREADS - 1];
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

static void work(seat_t *own) {
  crew_t *crew = own->crew;
  const weft_job_t *job = crew->job;
  uint32_t number = (uint32_t)(own - crew->seats);
  weft_task_t task = {.operands = crew->operands, .scratch = crew->workspace + number * job->scratch_bytes, .held = -1};
  for (uint32_t i = 0; i < crew->seat_count; i++) {
    seat_t *seat = &crew->seats[(number + i) % crew->seat_count];
    while (atomic_load_explicit(&seat->next, memory_order_relaxed) < seat->end &&
           (task.index = atomic_fetch_add_explicit(&seat->next, 1, memory_order_relaxed)) < seat->end) {
      job->run(job->parameters, &task);
    }
  }
  if (task.has_failed) crew->has_failed = true;
}

static int64_t nanoseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool is_offer(const seat_t *offer) {
  return offer && offer != &taken;
}

// Either the helper sees an offer after saying that it sleeps, or the caller sees that after making the offer.
static void sleep_until_offered(helper_t *self) {
  self->is_asleep = true;
  if (is_offer(self->offer) && atomic_exchange(&self->is_asleep, false)) return;
  while (sem_wait(&self->bell) != 0) continue;
}

static void make_offer(helper_t *helper, seat_t *seat) {
  helper->offer = seat;
  if (helper->is_asleep && atomic_exchange(&helper->is_asleep, false)) sem_post(&helper->bell);
}

static seat_t *await_offer(helper_t *self) {
  int64_t since = 0;
  for (uint32_t spins = 1;; spins++) {
    seat_t *offer = atomic_load_explicit(&self->offer, memory_order_relaxed);
    if (is_offer(offer) && atomic_compare_exchange_strong(&self->offer, &offer, &taken)) return offer;
    relax();
    if (spins % SPINS_PER_CHECK) continue;
    int64_t now = nanoseconds_now();
    if (!since) since = now;
    bool is_crowded_out = (uint32_t)(self - pool.helpers) + pool.callers >= pool.cores;
    if (now - since < SPIN_NS && !is_crowded_out) continue;
    sleep_until_offered(self);
    since = 0;
  }
}

static void *help(void *argument) {
  helper_t *self = argument;
  for (seat_t *seat; (seat = await_offer(self)) != &dismissal;) {
    work(seat);
    atomic_store_explicit(&self->offer, NULL, memory_order_release);
    atomic_store_explicit(&seat->is_done, true, memory_order_release);
  }
  return NULL;
}

// Callers share the cores that they leave over evenly.
static void hire(crew_t *crew) {
  uint32_t callers = WEFT_MAX(atomic_load_explicit(&pool.callers, memory_order_relaxed), 1U);
  uint32_t cores = atomic_load_explicit(&pool.cores, memory_order_relaxed);
  uint32_t spare = WEFT_MIN(cores - WEFT_MIN(callers, cores), pool.helper_count);
  uint32_t wanted = WEFT_MIN(crew->job->threads, 1 + (spare + callers - 1) / callers);
  for (helper_t *helper = pool.helpers; helper < pool.helpers + spare && crew->seat_count < wanted; helper++) {
    if (atomic_compare_exchange_strong(&helper->offer, &(seat_t *){NULL}, &taken))
      crew->seats[crew->seat_count++].helper = helper;
  }
}

// An offer that is still open is withdrawn.
static void dismiss(seat_t *seat) {
  if (!atomic_load_explicit(&seat->is_done, memory_order_acquire) &&
      atomic_compare_exchange_strong(&seat->helper->offer, &(seat_t *){seat}, NULL))
    return;
  for (uint32_t spins = 1; !atomic_load_explicit(&seat->is_done, memory_order_acquire); spins++) {
    relax();
    if (spins % (16 * SPINS_PER_CHECK) == 0) sched_yield();
  }
}

static bool run_together(const weft_job_t *job, void *const *operands, void *workspace) {
  seat_t seats[WEFT_MAX_THREADS];
  crew_t crew = {job, operands, workspace, seats, .seat_count = 1};
  hire(&crew);
  for (uint32_t i = 0; i < crew.seat_count; i++) {
    atomic_init(&seats[i].next, job->task_count * i / crew.seat_count);
    atomic_init(&seats[i].is_done, false);
    seats[i].end = job->task_count * (i + 1) / crew.seat_count;
    seats[i].crew = &crew;
  }
  for (uint32_t i = 1; i < crew.seat_count; i++) make_offer(seats[i].helper, &seats[i]);
  work(&seats[0]);
  for (uint32_t i = 1; i < crew.seat_count; i++) dismiss(&seats[i]);
  return !crew.has_failed;
}

static bool run_alone(const weft_job_t *job, void *const *operands, void *workspace) {
  weft_task_t task = {.operands = operands, .scratch = workspace, .held = -1};
  for (; task.index < job->task_count; task.index++) job->run(job->parameters, &task);
  return !task.has_failed;
}

bool weft_jobs_run(const weft_job_t *job, void *const *operands, void *workspace) {
  for (; job; job = job->next) {
    if (!(job->threads > 1 ? run_together : run_alone)(job, operands, workspace)) return false;
  }
  return true;
}

void weft_threads_enter(void) {
  atomic_fetch_add_explicit(&pool.callers, 1, memory_order_relaxed);
}

void weft_threads_leave(void) {
  atomic_fetch_sub_explicit(&pool.callers, 1, memory_order_relaxed);
}

static void lock_pool(void) {
  pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
  pthread_mutex_unlock(&pool.lock);
}

// A child process has none of the helpers. Its engines work alone until it opens another.
static void forget_helpers(void) {
  pool.helper_count = pool.callers = 0;
  unlock_pool();
}

static void watch_forks(void) {
  pthread_atfork(lock_pool, unlock_pool, forget_helpers);
}

// A helper takes none of the application's signals.
static weft_status_t start_helper(helper_t *helper) {
  atomic_init(&helper->offer, NULL);
  atomic_init(&helper->is_asleep, false);
  sem_init(&helper->bell, 0, 0);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&helper->thread, NULL, help, helper);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  WEFT_REQUIRE(!error, WEFT_ERROR_MEMORY, "cannot start thread %u: %s; ask for fewer threads", pool.helper_count + 2,
               strerror(error));
  pool.helper_count++;
  return WEFT_OK;
}

weft_status_t weft_threads_retain(uint32_t count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  uint32_t cores = WEFT_MAX(weft_core_count(), count);
  lock_pool();
  pool.users++;
  pool.cores = WEFT_MAX(pool.cores, cores);
  // Engines of a few threads each can fill the cores between them.
  uint32_t wanted = count > 1 ? WEFT_MIN(pool.helper_count + count, cores) - 1 : 0;
  weft_status_t status = WEFT_OK;
  while (status == WEFT_OK && pool.helper_count < wanted) status = start_helper(&pool.helpers[pool.helper_count]);
  unlock_pool();
  return status;
}

void weft_threads_release(void) {
  lock_pool();
  if (--pool.users == 0) {
    for (helper_t *helper = pool.helpers; helper < pool.helpers + pool.helper_count; helper++) {
      make_offer(helper, &dismissal);
      pthread_join(helper->thread, NULL);
      sem_destroy(&helper->bell);
    }
    pool.helper_count = pool.cores = 0;
  }
  unlock_pool();
}
