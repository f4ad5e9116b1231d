/** Status codes, the message behind the last failure, and the library's version. */
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEFT_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define WEFT_BEGIN_DECLS extern "C" {
#define WEFT_END_DECLS }
#else
#define WEFT_BEGIN_DECLS
#define WEFT_END_DECLS
#endif

WEFT_BEGIN_DECLS

typedef enum weft_status {
  WEFT_OK = 0,
  WEFT_ERROR_ARGUMENT = 1,     /**< The caller passed something that the call cannot take. */
  WEFT_ERROR_GRAPH = 2,        /**< The graph is not valid, or not for these shapes. */
  WEFT_ERROR_UNSUPPORTED = 3,  /**< Valid, but weft cannot run it. */
  WEFT_ERROR_IO = 4,           /**< A file could not be read or written. */
  WEFT_ERROR_FORMAT = 5,       /**< A file is damaged, or of another kind. */
  WEFT_ERROR_MEMORY = 6,       /**< Out of host or device memory. */
  WEFT_ERROR_NO_DEVICE = 7,    /**< No usable GPU. */
  WEFT_ERROR_DEVICE = 8,       /**< CUDA or one of its libraries failed. */
  WEFT_ERROR_FAULT = 9,        /**< A launch met bad data, such as an index out of range. */
  WEFT_ERROR_INTERNAL = 10,    /**< A bug in weft. */
  WEFT_ERROR_NO_BUCKET = 11,   /**< The session has no bucket for the inputs' shapes. */
  WEFT_ERROR_DEVICE_LOST = 12, /**< A sticky CUDA error: destroy what you like, but the process must restart. */
  WEFT_ERROR_OVERFLOW = 13,    /**< A value outgrew the fp16 that weft had narrowed it to. */
} weft_status_t;

/** One line on the calling thread's most recent failure. Never NULL; valid until that thread's next call. */
WEFT_API const char *weft_last_error(void);

/** Sets that line and gives `status`, for a layer over weft to fail as weft does. An argument may be the old line. */
WEFT_API __attribute__((format(printf, 2, 3))) weft_status_t weft_report_failure(weft_status_t status,
                                                                                 const char *format, ...);

/** The library's version as "major.minor.patch". */
WEFT_API const char *weft_version(void);

WEFT_END_DECLS
#endif
