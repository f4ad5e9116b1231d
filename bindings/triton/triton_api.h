// The part of Triton's back-end API, version 1.19, that weft calls or implements. No package has Triton's own headers,
// and the server supplies these functions when it loads the back end.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TRITON_API_MAJOR = 1, TRITON_CONFIG_VERSION = 1 };

typedef struct triton_error triton_error_t;
typedef struct triton_message triton_message_t;
typedef struct triton_backend triton_backend_t;
typedef struct triton_model triton_model_t;
typedef struct triton_instance triton_instance_t;
typedef struct triton_request triton_request_t;
typedef struct triton_input triton_input_t;
typedef struct triton_response triton_response_t;
typedef struct triton_output triton_output_t;
typedef struct triton_state triton_state_t;

typedef enum triton_error_code {
  TRITON_INTERNAL = 1,
  TRITON_INVALID_ARGUMENT = 3,
  TRITON_UNAVAILABLE = 4,
  TRITON_UNSUPPORTED = 5,
} triton_error_code_t;

typedef enum triton_log_level { TRITON_LOG_WARNING = 1, TRITON_LOG_VERBOSE = 3 } triton_log_level_t;
typedef enum triton_memory { TRITON_MEMORY_CPU = 0, TRITON_MEMORY_GPU = 2 } triton_memory_t;
typedef enum triton_kind { TRITON_KIND_CPU = 1, TRITON_KIND_GPU = 2 } triton_kind_t;
typedef uint32_t triton_dtype_t;

enum { TRITON_SEQUENCE_START = 1, TRITON_SEQUENCE_END = 2, TRITON_RELEASE_ALL = 1, TRITON_RESPONSE_FINAL = 1 };

// Each function that gives an error gives NULL for success. The caller deletes any other.
triton_error_t *TRITONSERVER_ErrorNew(triton_error_code_t code, const char *message);
const char *TRITONSERVER_ErrorMessage(triton_error_t *error);
void TRITONSERVER_ErrorDelete(triton_error_t *error);
bool TRITONSERVER_LogIsEnabled(triton_log_level_t level);
triton_error_t *TRITONSERVER_LogMessage(triton_log_level_t level, const char *file, int line, const char *message);
triton_error_t *TRITONSERVER_MessageNewFromSerializedJson(triton_message_t **out_message, const char *text,
                                                          size_t bytes);
triton_error_t *TRITONSERVER_MessageSerializeToJson(triton_message_t *message, const char **out_text,
                                                    size_t *out_bytes);
triton_error_t *TRITONSERVER_MessageDelete(triton_message_t *message);

triton_error_t *TRITONBACKEND_ApiVersion(uint32_t *out_major, uint32_t *out_minor);
triton_error_t *TRITONBACKEND_BackendConfig(triton_backend_t *backend, triton_message_t **out_borrowed);

triton_error_t *TRITONBACKEND_ModelBackend(triton_model_t *model, triton_backend_t **out_backend);
triton_error_t *TRITONBACKEND_ModelVersion(triton_model_t *model, uint64_t *out_version);
triton_error_t *TRITONBACKEND_ModelRepository(triton_model_t *model, uint32_t *out_kind, const char **out_folder);
triton_error_t *TRITONBACKEND_ModelConfig(triton_model_t *model, uint32_t version, triton_message_t **out_config);
triton_error_t *TRITONBACKEND_ModelAutoCompleteConfig(triton_model_t *model, bool *out_may_complete);
triton_error_t *TRITONBACKEND_ModelSetConfig(triton_model_t *model, uint32_t version, triton_message_t *config);
triton_error_t *TRITONBACKEND_ModelState(triton_model_t *model, void **out_state);
triton_error_t *TRITONBACKEND_ModelSetState(triton_model_t *model, void *state);

triton_error_t *TRITONBACKEND_ModelInstanceModel(triton_instance_t *instance, triton_model_t **out_model);
triton_error_t *TRITONBACKEND_ModelInstanceKind(triton_instance_t *instance, triton_kind_t *out_kind);
triton_error_t *TRITONBACKEND_ModelInstanceDeviceId(triton_instance_t *instance, int32_t *out_device);
triton_error_t *TRITONBACKEND_ModelInstanceState(triton_instance_t *instance, void **out_state);
triton_error_t *TRITONBACKEND_ModelInstanceSetState(triton_instance_t *instance, void *state);

// Times are nanoseconds of CLOCK_MONOTONIC.
triton_error_t *TRITONBACKEND_ModelInstanceReportStatistics(triton_instance_t *instance, triton_request_t *request,
                                                            bool has_succeeded, uint64_t start, uint64_t compute_start,
                                                            uint64_t compute_end, uint64_t end);
triton_error_t *TRITONBACKEND_ModelInstanceReportBatchStatistics(triton_instance_t *instance, uint64_t rows,
                                                                 uint64_t start, uint64_t compute_start,
                                                                 uint64_t compute_end, uint64_t end);

triton_error_t *TRITONBACKEND_RequestFlags(triton_request_t *request, uint32_t *out_flags);
triton_error_t *TRITONBACKEND_RequestCorrelationId(triton_request_t *request, uint64_t *out_id);
triton_error_t *TRITONBACKEND_RequestCorrelationIdString(triton_request_t *request, const char **out_id);
triton_error_t *TRITONBACKEND_RequestInput(triton_request_t *request, const char *name, triton_input_t **out_input);
triton_error_t *TRITONBACKEND_RequestOutputCount(triton_request_t *request, uint32_t *out_count);
triton_error_t *TRITONBACKEND_RequestOutputName(triton_request_t *request, uint32_t index, const char **out_name);
triton_error_t *TRITONBACKEND_RequestOutputBufferProperties(triton_request_t *request, const char *name, size_t *bytes,
                                                            triton_memory_t *memory, int64_t *device);
triton_error_t *TRITONBACKEND_RequestRelease(triton_request_t *request, uint32_t flags);

triton_error_t *TRITONBACKEND_InputProperties(triton_input_t *input, const char **out_name, triton_dtype_t *out_dtype,
                                              const int64_t **out_dims, uint32_t *out_rank, uint64_t *out_bytes,
                                              uint32_t *out_buffer_count);

// In these three, `memory` and `device` go in as a wish and come out as the fact.
triton_error_t *TRITONBACKEND_InputBuffer(triton_input_t *input, uint32_t index, const void **out_data,
                                          uint64_t *out_bytes, triton_memory_t *memory, int64_t *device);
triton_error_t *TRITONBACKEND_OutputBuffer(triton_output_t *output, void **out_data, uint64_t bytes,
                                           triton_memory_t *memory, int64_t *device);
triton_error_t *TRITONBACKEND_StateBuffer(triton_state_t *state, void **out_data, uint64_t bytes,
                                          triton_memory_t *memory, int64_t *device);

triton_error_t *TRITONBACKEND_ResponseNew(triton_response_t **out_response, triton_request_t *request);
triton_error_t *TRITONBACKEND_ResponseOutput(triton_response_t *response, triton_output_t **out_output,
                                             const char *name, triton_dtype_t dtype, const int64_t *dims,
                                             uint32_t rank);
triton_error_t *TRITONBACKEND_ResponseSend(triton_response_t *response, uint32_t flags, triton_error_t *borrowed);

triton_error_t *TRITONBACKEND_StateNew(triton_state_t **out_state, triton_request_t *request, const char *name,
                                       triton_dtype_t dtype, const int64_t *dims, uint32_t rank);
triton_error_t *TRITONBACKEND_StateUpdate(triton_state_t *state);

// What the back end implements.
triton_error_t *TRITONBACKEND_Initialize(triton_backend_t *backend);
triton_error_t *TRITONBACKEND_ModelInitialize(triton_model_t *handle);
triton_error_t *TRITONBACKEND_ModelFinalize(triton_model_t *handle);
triton_error_t *TRITONBACKEND_ModelInstanceInitialize(triton_instance_t *handle);
triton_error_t *TRITONBACKEND_ModelInstanceFinalize(triton_instance_t *handle);
triton_error_t *TRITONBACKEND_ModelInstanceExecute(triton_instance_t *handle, triton_request_t **requests,
                                                   uint32_t count);
