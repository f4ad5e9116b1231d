// Errors, messages and element types in each other's terms.
#include "translate.h"

// By Triton's number. 13 is its type for strings.
static const struct {
  weft_dtype_t dtype;
  const char *name;
} dtypes[] = {[1] = {WEFT_BOOL, "TYPE_BOOL"}, {WEFT_U8, "TYPE_UINT8"},   {WEFT_U16, "TYPE_UINT16"},
              {WEFT_U32, "TYPE_UINT32"},      {WEFT_U64, "TYPE_UINT64"}, {WEFT_I8, "TYPE_INT8"},
              {WEFT_I16, "TYPE_INT16"},       {WEFT_I32, "TYPE_INT32"},  {WEFT_I64, "TYPE_INT64"},
              {WEFT_F16, "TYPE_FP16"},        {WEFT_F32, "TYPE_FP32"},   {WEFT_F64, "TYPE_FP64"},
              [14] = {WEFT_BF16, "TYPE_BF16"}};

weft_status_t status_of(triton_error_t *error) {
  if (!error) return WEFT_OK;
  weft_report_failure(WEFT_ERROR_ARGUMENT, "%s", TRITONSERVER_ErrorMessage(error));
  TRITONSERVER_ErrorDelete(error);
  return WEFT_ERROR_ARGUMENT;
}

// A client may try again elsewhere after "unavailable".
static triton_error_code_t code_of(weft_status_t status) {
  switch (status) {
    case WEFT_ERROR_UNSUPPORTED: return TRITON_UNSUPPORTED;
    case WEFT_ERROR_MEMORY:
    case WEFT_ERROR_NO_DEVICE:
    case WEFT_ERROR_DEVICE_LOST: return TRITON_UNAVAILABLE;
    case WEFT_ERROR_DEVICE:
    case WEFT_ERROR_INTERNAL: return TRITON_INTERNAL;
    default: return TRITON_INVALID_ARGUMENT;
  }
}

triton_error_t *error_of(weft_status_t status) {
  return status == WEFT_OK ? NULL : TRITONSERVER_ErrorNew(code_of(status), weft_last_error());
}

void log_to_triton(void *user, weft_log_level_t level, const char *message) {
  (void)user;
  triton_log_level_t theirs = level == WEFT_LOG_NOTICE ? TRITON_LOG_WARNING : TRITON_LOG_VERBOSE;
  triton_error_t *error =
      TRITONSERVER_LogIsEnabled(theirs) ? TRITONSERVER_LogMessage(theirs, "weft", 0, message) : NULL;
  if (error) TRITONSERVER_ErrorDelete(error);
}

void warn_of(triton_error_t *error) {
  if (!error) return;
  log_to_triton(NULL, WEFT_LOG_NOTICE, TRITONSERVER_ErrorMessage(error));
  TRITONSERVER_ErrorDelete(error);
}

weft_dtype_t dtype_from_triton(triton_dtype_t dtype) {
  return dtype < COUNT(dtypes) ? dtypes[dtype].dtype : WEFT_DTYPE_UNKNOWN;
}

triton_dtype_t dtype_to_triton(weft_dtype_t dtype) {
  for (triton_dtype_t i = 0; i < COUNT(dtypes); i++) {
    if (dtypes[i].dtype == dtype) return i;
  }
  return 0;
}

const char *dtype_in_config(weft_dtype_t dtype) {
  return dtypes[dtype_to_triton(dtype)].name;
}
