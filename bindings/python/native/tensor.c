// Viewing Python's buffers and DLPack's capsules as tensors, and offering a tensor as a buffer.
#include "tensor.h"

#include <stdlib.h>
#include <string.h>
#include <structmember.h>

#include "weft/dlpack.h"

_Static_assert(sizeof(long) == sizeof(int64_t) && sizeof(Py_ssize_t) == sizeof(int64_t), "a 64-bit system");

static PyObject *tensor_type;

// In the notation of Python's struct module. The first for a type is the one that NumPy uses.
static const struct format {
  const char *text;
  weft_dtype_t dtype;
} formats[] = {{"f", WEFT_F32}, {"l", WEFT_I64},  {"e", WEFT_F16}, {"d", WEFT_F64}, {"b", WEFT_I8},
               {"h", WEFT_I16}, {"i", WEFT_I32},  {"B", WEFT_U8},  {"H", WEFT_U16}, {"I", WEFT_U32},
               {"L", WEFT_U64}, {"?", WEFT_BOOL}, {"q", WEFT_I64}, {"Q", WEFT_U64}, {NULL, WEFT_DTYPE_UNKNOWN}};

static tensor_object_t *create(void) {
  tensor_object_t *self = (tensor_object_t *)PyType_GenericAlloc((PyTypeObject *)tensor_type, 0);
  if (self) self->gpu = -1;
  return self;
}

static void destroy(PyObject *object) {
  tensor_object_t *self = (tensor_object_t *)object;
  PyBuffer_Release(&self->buffer);
  Py_XDECREF(self->capsule);
  free(self->allocation);
  PyObject_Free(object);
  Py_DECREF(tensor_type);
}

const tensor_object_t *tensor_cast(PyObject *object) {
  if (Py_IS_TYPE(object, (PyTypeObject *)tensor_type)) return (const tensor_object_t *)object;
  PyErr_SetString(PyExc_TypeError, "a Tensor is needed");
  return NULL;
}

PyObject *tensor_adopt(const weft_tensor_t *tensor) {
  tensor_object_t *self = create();
  if (!self) {
    free(tensor->data);
    return NULL;
  }
  self->tensor = *tensor;
  self->allocation = tensor->data;
  return &self->head;
}

static bool describe_buffer(tensor_object_t *self) {
  const Py_buffer *buffer = &self->buffer;
  const struct format *format = formats;
  while (format->text && strcmp(format->text, buffer->format) != 0) format++;
  if (!format->text || buffer->ndim > WEFT_MAX_RANK) return false;
  self->tensor = (weft_tensor_t){{format->dtype, buffer->ndim, {0}}, buffer->buf};
  for (int axis = 0; axis < buffer->ndim; axis++) self->tensor.type.dims[axis] = buffer->shape[axis];
  return true;
}

PyObject *tensor_view(PyObject *module, PyObject *object) {
  (void)module;
  tensor_object_t *self = create();
  if (!self) return NULL;
  if (PyObject_GetBuffer(object, &self->buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0 && describe_buffer(self))
    return &self->head;
  PyErr_Clear();
  Py_DECREF(&self->head);
  return Py_NewRef(Py_None);
}

PyObject *tensor_view_bytes(PyObject *module, PyObject *arguments) {
  (void)module;
  tensor_object_t *self = create();
  const char *type;
  Py_ssize_t type_bytes;
  if (self && PyArg_ParseTuple(arguments, "y#y*", &type, &type_bytes, &self->buffer)) {
    if (type_bytes == sizeof self->tensor.type) memcpy(&self->tensor.type, type, sizeof self->tensor.type);
    self->tensor.data = self->buffer.buf;
    if (weft_type_bytes(&self->tensor.type) == (size_t)self->buffer.len) return &self->head;
    PyErr_SetString(PyExc_ValueError, "the bytes do not fill the type");
  }
  Py_XDECREF((PyObject *)self);
  return NULL;
}

// The capsule is never marked as used, so its own destructor frees the tensor.
PyObject *tensor_view_capsule(PyObject *module, PyObject *capsule) {
  (void)module;
  const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
  if (!managed) return NULL;
  weft_tensor_t view;
  weft_status_t status = weft_dlpack_view(&managed->dl_tensor, &view);
  if (status != WEFT_OK) return PyLong_FromLong(status);
  tensor_object_t *self = create();
  if (!self) return NULL;
  self->tensor = view;
  self->capsule = Py_NewRef(capsule);
  DLDevice device = managed->dl_tensor.device;
  if (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) self->gpu = device.device_id;
  return &self->head;
}

// A type that has no format is offered as its bytes.
static int offer_buffer(PyObject *object, Py_buffer *out_buffer, int flags) {
  tensor_object_t *self = (tensor_object_t *)object;
  weft_type_t *type = &self->tensor.type;
  if (!self->allocation) {
    out_buffer->obj = NULL;
    PyErr_SetString(PyExc_BufferError, "the tensor is only a view");
    return -1;
  }
  if (PyBuffer_FillInfo(out_buffer, object, self->allocation, (Py_ssize_t)weft_type_bytes(type), 0, flags)) return -1;
  const struct format *format = formats;
  while (format->text && format->dtype != type->dtype) format++;
  if (!format->text || !(flags & PyBUF_FORMAT) || !(flags & PyBUF_ND)) return 0;
  out_buffer->format = (char *)format->text;
  out_buffer->itemsize = (Py_ssize_t)weft_dtype_size(type->dtype);
  out_buffer->ndim = type->rank;
  out_buffer->shape = type->dims;
  out_buffer->strides = NULL;
  return 0;
}

static PyObject *get_address(PyObject *object, void *unused) {
  (void)unused;
  return PyLong_FromVoidPtr(&((tensor_object_t *)object)->tensor);
}

// Python's tables hold functions as `void *`, which ISO C does not allow and POSIX does.
#define SLOT(id, function) \
  { id, __extension__(void *)(function) }

bool tensor_add_type(PyObject *module) {
  static PyMemberDef members[] = {{"dtype", T_INT, offsetof(tensor_object_t, tensor.type.dtype), READONLY, NULL},
                                  {"gpu", T_INT, offsetof(tensor_object_t, gpu), READONLY, NULL},
                                  {0}};
  static PyGetSetDef properties[] = {{"address", get_address, NULL, NULL, NULL}, {0}};
  static PyType_Slot slots[] = {SLOT(Py_tp_dealloc, destroy),
                                SLOT(Py_bf_getbuffer, offer_buffer),
                                {Py_tp_members, members},
                                {Py_tp_getset, properties},
                                {0}};
  static PyType_Spec spec = {"weft._native.Tensor", sizeof(tensor_object_t), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  tensor_type = PyType_FromSpec(&spec);
  return tensor_type && PyModule_AddObjectRef(module, "Tensor", tensor_type) == 0;
}
