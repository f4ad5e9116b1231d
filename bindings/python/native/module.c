// The module weft._native, which answers a request in one call and with the GIL released. The rest of the package goes
// through ctypes, whose cost for each call would be most of a small model's time.
#include "tensor.h"

#include <stdlib.h>
#include <string.h>

// The CPU's kernels write straight to memory that is aligned so.
enum { OUTPUT_ALIGNMENT = 64 };

typedef enum action { PREPARE, LAUNCH, RUN } action_t;

typedef struct output {
  const tensor_object_t *given;  // NULL if the caller gave no memory for it.
  weft_tensor_t made;
} output_t;

typedef struct call {
  weft_session_t *session;
  action_t action;
  weft_input_t *inputs;
  output_t *outputs;
} call_t;

static weft_status_t check_device(const call_t *call, const tensor_object_t *object, const char *role,
                                  const char *name) {
  if (object->gpu < 0 || weft_engine_device(weft_session_engine(call->session))->device == WEFT_DEVICE_CUDA)
    return WEFT_OK;
  return weft_report_failure(WEFT_ERROR_ARGUMENT, "%s \"%s\": its memory is on GPU %d, but the engine is on the CPU",
                             role, name, object->gpu);
}

static weft_status_t place_output(void *opaque, size_t index, const weft_type_t *type, void **out_data) {
  const call_t *call = opaque;
  output_t *output = &call->outputs[index];
  const char *name = weft_graph_output_name(weft_engine_graph(weft_session_engine(call->session)), index);
  if (output->given) {
    const weft_type_t *given = &output->given->tensor.type;
    if (given->dtype != type->dtype || given->rank != type->rank ||
        memcmp(given->dims, type->dims, type->rank * sizeof *type->dims) != 0) {
      return weft_report_failure(WEFT_ERROR_ARGUMENT, "output \"%s\": the tensor is %s, but the model gives %s", name,
                                 weft_type_label(NULL, given).text, weft_type_label(NULL, type).text);
    }
    *out_data = output->given->tensor.data;
    return check_device(call, output->given, "output", name);
  }
  if (call->action != RUN) return WEFT_OK;
  output->made.type = *type;
  if (posix_memalign(&output->made.data, OUTPUT_ALIGNMENT, weft_type_bytes(type) + 1))
    return weft_report_failure(WEFT_ERROR_MEMORY, "out of host memory for output \"%s\"", name);
  *out_data = output->made.data;
  return WEFT_OK;
}

// Both of these give false with an exception.
static bool read_inputs(call_t *call, PyObject *feeds, weft_status_t *out_status) {
  PyObject *key;
  PyObject *value;
  for (Py_ssize_t position = 0, i = 0; PyDict_Next(feeds, &position, &key, &value); i++) {
    Py_ssize_t length;
    const char *name = PyUnicode_AsUTF8AndSize(key, &length);
    const tensor_object_t *object = name ? tensor_cast(value) : NULL;
    if (!object) return false;
    call->inputs[i] = (weft_input_t){name, object->tensor};
    if (strlen(name) != (size_t)length)
      *out_status = weft_report_failure(WEFT_ERROR_ARGUMENT, "the name of input \"%s\" holds a NUL", name);
    if (*out_status == WEFT_OK) *out_status = check_device(call, object, "input", name);
  }
  return true;
}

static bool read_outputs(call_t *call, PyObject *list, size_t count) {
  for (size_t i = 0; i < count; i++) {
    PyObject *item = PyList_GetItem(list, (Py_ssize_t)i);
    if (!item || (item != Py_None && !(call->outputs[i].given = tensor_cast(item)))) return false;
  }
  return true;
}

static weft_status_t answer(call_t *call, size_t input_count, weft_stream_t stream) {
  weft_request_t request = WEFT_REQUEST_INIT;
  request.inputs = call->inputs;
  request.input_count = input_count;
  request.stream = stream;
  request.place_output = place_output;
  request.user = call;
  request.only_prepares = call->action == PREPARE;
  PyThreadState *thread = PyEval_SaveThread();
  weft_status_t status = weft_session_submit(call->session, &request);
  if (status == WEFT_OK && call->action == RUN) status = weft_session_wait(call->session);
  PyEval_RestoreThread(thread);
  return status;
}

// What was made goes to the list or is freed, whatever has failed.
static bool hand_over(const call_t *call, PyObject *list, size_t count, bool is_sound) {
  for (size_t i = 0; i < count; i++) {
    const weft_tensor_t *made = &call->outputs[i].made;
    if (!is_sound) {
      free(made->data);
    } else if (made->data) {
      PyObject *object = tensor_adopt(made);
      is_sound = object && PyList_SetItem(list, (Py_ssize_t)i, object) == 0;
    }
  }
  return is_sound;
}

static PyObject *submit(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *session;
  PyObject *feeds;
  PyObject *list;
  PyObject *stream;
  int action;
  if (!PyArg_ParseTuple(arguments, "OO!O!Oi", &session, &PyDict_Type, &feeds, &PyList_Type, &list, &stream, &action))
    return NULL;
  call_t call = {.session = PyLong_AsVoidPtr(session), .action = (action_t)action};
  weft_stream_t native_stream = call.session ? PyLong_AsVoidPtr(stream) : NULL;
  if (PyErr_Occurred()) return NULL;
  size_t input_count = (size_t)PyDict_Size(feeds);
  size_t output_count = weft_graph_output_count(weft_engine_graph(weft_session_engine(call.session)));
  call.inputs = calloc(input_count + 1, sizeof *call.inputs);
  call.outputs = calloc(output_count + 1, sizeof *call.outputs);
  weft_status_t status = WEFT_OK;
  bool is_sound = call.inputs && call.outputs;
  if (is_sound) {
    is_sound = read_inputs(&call, feeds, &status) && read_outputs(&call, list, output_count);
    if (is_sound && status == WEFT_OK) status = answer(&call, input_count, native_stream);
    is_sound = hand_over(&call, list, output_count, is_sound);
  } else {
    PyErr_NoMemory();
  }
  free(call.inputs);
  free(call.outputs);
  return is_sound ? PyLong_FromLong(status) : NULL;
}

// NOLINTNEXTLINE(readability-identifier-naming): Python decides the name.
PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef functions[] = {{"view", tensor_view, METH_O, NULL},
                                    {"view_bytes", tensor_view_bytes, METH_VARARGS, NULL},
                                    {"view_capsule", tensor_view_capsule, METH_O, NULL},
                                    {"submit", submit, METH_VARARGS, NULL},
                                    {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weft._native", .m_size = -1,
                                   .m_methods = functions};
  PyObject *module = PyModule_Create(&definition);
  if (module && !tensor_add_type(module)) Py_CLEAR(module);
  return module;
}
