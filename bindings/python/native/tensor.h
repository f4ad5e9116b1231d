// A Python object that holds a weft_tensor_t and keeps its memory alive.
#pragma once

#include <Python.h>

#include "weft/weft.h"

typedef struct tensor_object {
  PyObject head;
  weft_tensor_t tensor;
  int gpu;  // Which one has the memory, or -1 for the host.

  // At most one of these owns the memory.
  Py_buffer buffer;
  PyObject *capsule;
  void *allocation;
} tensor_object_t;

// Sets up the type, and adds it to the module as Tensor.
bool tensor_add_type(PyObject *module);

// NULL, with a TypeError, for any other object.
const tensor_object_t *tensor_cast(PyObject *object);

// Takes over memory from malloc(), on failure too. The object offers it as a buffer.
PyObject *tensor_adopt(const weft_tensor_t *tensor);

// The module's functions view(), view_bytes() and view_capsule(), which _native.pyi describes.
PyObject *tensor_view(PyObject *module, PyObject *object);
PyObject *tensor_view_bytes(PyObject *module, PyObject *arguments);
PyObject *tensor_view_capsule(PyObject *module, PyObject *capsule);
