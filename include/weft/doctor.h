/** What `weft doctor` is made of: a survey of the machine, and checks of each way that a device has to run an op. */
#ifndef WEFT_DOCTOR_H
#define WEFT_DOCTOR_H

#include "weft/engine.h"

WEFT_BEGIN_DECLS

/** Something that weft looked for. It lasts for the callback, and grows only at the end. No string is NULL. */
typedef struct weft_survey_item {
  const char *kind;    /**< "build", "system", "cpu", "driver", "library" or "gpu". */
  const char *name;    /**< Such as "cuDNN" or "NVIDIA H200". */
  const char *details; /**< Its version, and whatever else describes it. */
  const char *file;    /**< Where its code was loaded from; may be empty. */
  const char *problem; /**< Why weft cannot use it, and what to do about that. Empty if it can. */
} weft_survey_item_t;

typedef void weft_survey_callback_t(void *user, const weft_survey_item_t *item);

/** Loads each library that this build can use, looks for GPUs, and reports each as it goes. Any thread may call it. */
WEFT_API void weft_survey(weft_survey_callback_t *callback, void *user);

/** An open device to check. One thread at a time may use it. */
typedef struct weft_doctor weft_doctor_t;

/**
 * @param device      WEFT_DEVICE_CUDA or WEFT_DEVICE_CPU.
 * @param out_doctor  Free with weft_doctor_destroy(). NULL on failure.
 */
WEFT_API weft_status_t weft_doctor_create(weft_device_t device, uint32_t device_index, weft_doctor_t **out_doctor);

/** Accepts NULL. */
WEFT_API void weft_doctor_destroy(weft_doctor_t *doctor);

/** The checks in turn, each of a family of ops, such as "convolution". NULL past the last. */
WEFT_API const char *weft_doctor_check_name(size_t check);

typedef enum weft_verdict {
  WEFT_VERDICT_STARTED = 0, /**< The route is about to run, so a crash before its next verdict is its own. */
  WEFT_VERDICT_PASSED = 1,
  WEFT_VERDICT_FAILED = 2,
  WEFT_VERDICT_DECLINED = 3, /**< Its library offers nothing for the graph, so an engine would take another route. */
} weft_verdict_t;

/** One kernel, library call or native node on one small graph. It lasts for the callback, and grows only at the end. */
typedef struct weft_route_report {
  const char *route; /**< Such as "product by cublaslt, f16, bias and relu". */
  weft_verdict_t verdict;
  const char *reason; /**< Why it failed or was declined; otherwise empty. */
  uint32_t variants;  /**< How many forms of the kernel, or algorithms of the library, gave the right result. */
  double error;       /**< The largest in an element, over that element's size plus its output's root mean square. */
} weft_route_report_t;

typedef void weft_route_callback_t(void *user, const weft_route_report_t *report);

/**
 * Runs each route that the device has for a check's graphs, and compares the results with the reference back end's. It
 * uses no disk cache. A route that fails does not fail the call, unless it loses the device.
 *
 * @param first_route  How many routes to pass over. Their order is fixed, so a new process can go on after a crash.
 */
WEFT_API weft_status_t weft_doctor_check(weft_doctor_t *doctor, size_t check, size_t first_route,
                                         weft_route_callback_t *callback, void *user);

WEFT_END_DECLS
#endif
