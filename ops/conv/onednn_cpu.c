// Calling oneDNN through version 3 of its C API.
#include "ops/conv/onednn.h"

#include <dlfcn.h>
#include <dnnl.h>
#include <pthread.h>
#include <stdio.h>

#include "runtime/base/shared_library.h"

#define IMPORTS(X)                             \
  X(convolution_forward_primitive_desc_create) \
  X(engine_create)                             \
  X(memory_create)                             \
  X(memory_desc_create_with_tag)               \
  X(memory_desc_destroy)                       \
  X(memory_desc_get_size)                      \
  X(memory_desc_query)                         \
  X(memory_destroy)                            \
  X(primitive_attr_create)                     \
  X(primitive_attr_set_scratchpad_mode)        \
  X(primitive_create)                          \
  X(primitive_desc_destroy)                    \
  X(primitive_desc_query_md)                   \
  X(primitive_destroy)                         \
  X(primitive_execute)                         \
  X(stream_create)                             \
  X(stream_destroy)                            \
  X(version)

#define DECLARE(name) __typeof__(dnnl_##name) *name;  // NOLINT(bugprone-macro-parentheses): it is a declarator.
#define IMPORT(name) {"dnnl_" #name, &dnnl.name},

static struct {
  IMPORTS(DECLARE)
  int (*get_threads)(void);  // OpenMP's, if oneDNN is built on that.
  void (*set_threads)(int);
  dnnl_engine_t engine;
  dnnl_primitive_attr_t attributes;
  bool is_ready;
  char problem[512];  // Why it is not.
} dnnl;

enum { SOURCE, FILTERS, BIAS, TARGET, SCRATCH, OPERANDS };

struct weft_onednn_conv {
  dnnl_primitive_desc_t description;
  dnnl_primitive_t primitive;
  const_dnnl_memory_desc_t operands[OPERANDS];
};

static void load(void) {
  static const weft_import_t imports[] = {IMPORTS(IMPORT)};
  static const weft_shared_library_t library = {"libdnnl.so.3", "install oneDNN 3", imports, WEFT_COUNT(imports)};
  void *handle;
  if (weft_shared_library_load(&library, (const char *[]){WEFT_ONEDNN_FOLDERS NULL}, &handle) != WEFT_OK) {
    snprintf(dnnl.problem, sizeof dnnl.problem, "%s", weft_last_error());
    return;
  }
  *(void **)&dnnl.get_threads = dlsym(handle, "omp_get_max_threads");
  *(void **)&dnnl.set_threads = dlsym(handle, "omp_set_num_threads");
  dnnl.is_ready = !dnnl.engine_create(&dnnl.engine, dnnl_cpu, 0) && !dnnl.primitive_attr_create(&dnnl.attributes) &&
                  !dnnl.primitive_attr_set_scratchpad_mode(dnnl.attributes, dnnl_scratchpad_mode_user);
}

static bool is_ready(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return dnnl.is_ready;
}

void weft_onednn_survey(const weft_surveyor_t *surveyor) {
  char details[64] = "optional";
  if (is_ready()) {
    const dnnl_version_t *version = dnnl.version();
    snprintf(details, sizeof details, "%d.%d.%d", version->major, version->minor, version->patch);
  } else {
    weft_set_error("%s", *dnnl.problem ? dnnl.problem : "it gives no engine for this CPU");
  }
  weft_surveyor_report_library(surveyor, (weft_survey_item_t){.name = "oneDNN", .details = details},
                               is_ready() ? (void (*)(void))dnnl.version : NULL);
}

// Gives the count to set again afterwards, as the thread may be the application's.
static int set_threads(int count) {
  if (!dnnl.set_threads) return count;
  int before = dnnl.get_threads();
  dnnl.set_threads(count);
  return before;
}

// oneDNN's faster kernels take no axis of groups with one group, and no third spatial axis that is not needed.
static bool has_axis(const weft_onednn_shape_t *shape, int axis) {
  const weft_window_axis_t *depth = shape->window.axes;
  return axis == 0 ? shape->groups > 1
                   : axis != 3 || depth->input > 1 || depth->output > 1 || depth->taps > 1 || depth->before;
}

static dnnl_primitive_desc_t describe(const weft_onednn_shape_t *shape) {
  if (!is_ready()) return NULL;
  dnnl_dims_t dims[] = {[SOURCE] = {shape->images, shape->groups * shape->channels},
                        [FILTERS] = {shape->groups, shape->filters, shape->channels},
                        [BIAS] = {shape->groups * shape->filters},
                        [TARGET] = {shape->images, shape->groups * shape->filters}};
  dnnl_dims_t strides, gaps, before, after;
  int rank = 0;
  for (const weft_window_axis_t *axis = shape->window.axes + !has_axis(shape, 3);
       axis < shape->window.axes + WEFT_WINDOW_AXES; axis++, rank++) {
    dims[SOURCE][2 + rank] = axis->input, dims[FILTERS][3 + rank] = axis->taps, dims[TARGET][2 + rank] = axis->output;
    strides[rank] = axis->stride, gaps[rank] = axis->dilation - 1, before[rank] = axis->before,
    after[rank] = axis->after;
  }
  dnnl_format_tag_t pixels = rank == 2 ? dnnl_nhwc : dnnl_ndhwc;
  int skipped = !has_axis(shape, 0);
  dnnl_memory_desc_t operands[SCRATCH] = {NULL};
  dnnl_primitive_desc_t description = NULL;
  bool failed =
      dnnl.memory_desc_create_with_tag(&operands[SOURCE], 2 + rank, dims[SOURCE], dnnl_f32, pixels) ||
      dnnl.memory_desc_create_with_tag(&operands[FILTERS], 3 + rank - skipped, dims[FILTERS] + skipped, dnnl_f32,
                                       dnnl_format_tag_any) ||
      (shape->has_bias && dnnl.memory_desc_create_with_tag(&operands[BIAS], 1, dims[BIAS], dnnl_f32, dnnl_x)) ||
      dnnl.memory_desc_create_with_tag(&operands[TARGET], 2 + rank, dims[TARGET], dnnl_f32, pixels);
  int threads = set_threads(1);
  failed = failed || dnnl.convolution_forward_primitive_desc_create(&description, dnnl.engine, dnnl_forward_inference,
                                                                    dnnl_convolution_direct, operands[SOURCE],
                                                                    operands[FILTERS], operands[BIAS], operands[TARGET],
                                                                    strides, gaps, before, after, dnnl.attributes);
  set_threads(threads);
  for (int i = 0; i < SCRATCH; i++) {
    if (operands[i]) dnnl.memory_desc_destroy(operands[i]);
  }
  return failed ? NULL : description;
}

static bool read_layout(const weft_onednn_shape_t *shape, const_dnnl_memory_desc_t filters,
                        weft_onednn_layout_t *out_layout) {
  const dnnl_dims_t *strides, *sizes, *axes;
  int32_t count;
  if (dnnl.memory_desc_query(filters, dnnl_query_strides, &strides) ||
      dnnl.memory_desc_query(filters, dnnl_query_inner_nblks_s32, &count) || count > WEFT_ONEDNN_BLOCKS ||
      dnnl.memory_desc_query(filters, dnnl_query_inner_blks, &sizes) ||
      dnnl.memory_desc_query(filters, dnnl_query_inner_idxs, &axes))
    return false;
  *out_layout = (weft_onednn_layout_t){.count = (int64_t)(dnnl.memory_desc_get_size(filters) / sizeof(float))};
  int ours[WEFT_ONEDNN_AXES] = {0};
  for (int axis = 0, theirs = 0; axis < WEFT_ONEDNN_AXES; axis++) {
    if (!has_axis(shape, axis)) continue;
    ours[theirs] = axis;
    out_layout->strides[axis] = (*strides)[theirs++];
  }
  for (int32_t i = 0; i < count; i++) {
    out_layout->blocks[i].axis = ours[(*axes)[count - 1 - i]];
    out_layout->blocks[i].size = (*sizes)[count - 1 - i];
  }
  return true;
}

bool weft_onednn_choose_layout(const weft_onednn_shape_t *shape, weft_onednn_layout_t *out_layout) {
  dnnl_primitive_desc_t description = describe(shape);
  if (!description) return false;
  bool is_read = read_layout(shape, dnnl.primitive_desc_query_md(description, dnnl_query_weights_md, 0), out_layout);
  dnnl.primitive_desc_destroy(description);
  return is_read;
}

static void destroy(void *argument) {
  weft_onednn_conv_t *conv = argument;
  if (conv->primitive) dnnl.primitive_destroy(conv->primitive);
  dnnl.primitive_desc_destroy(conv->description);
}

const weft_onednn_conv_t *weft_onednn_create(weft_pool_t *pool, const weft_onednn_shape_t *shape,
                                             size_t *out_scratch_bytes) {
  static const dnnl_query_t queries[] = {dnnl_query_src_md, dnnl_query_weights_md, dnnl_query_weights_md,
                                         dnnl_query_dst_md, dnnl_query_scratchpad_md};
  weft_onednn_conv_t *conv = WEFT_NEW(pool, weft_onednn_conv_t, 1);
  if (conv) conv->description = describe(shape);
  if (!conv || !conv->description || !weft_pool_defer(pool, destroy, conv)) return NULL;
  for (int i = 0; i < OPERANDS; i++)
    conv->operands[i] = dnnl.primitive_desc_query_md(conv->description, queries[i], i == BIAS);
  *out_scratch_bytes = dnnl.memory_desc_get_size(conv->operands[SCRATCH]);
  int threads = set_threads(1);
  bool failed = dnnl.primitive_create(&conv->primitive, conv->description);
  set_threads(threads);
  return failed ? NULL : conv;
}

// A memory object holds an address, so sessions that share a plan cannot share one.
bool weft_onednn_run(const weft_onednn_conv_t *conv, const float *x, const float *filters, const float *bias, float *y,
                     void *scratch) {
  static const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
  void *addresses[] = {(void *)x, (void *)filters, (void *)bias, y, scratch};
  dnnl_exec_arg_t arguments[OPERANDS];
  int count = 0;
  dnnl_stream_t stream = NULL;
  bool failed = dnnl.stream_create(&stream, dnnl.engine, dnnl_stream_default_flags);
  for (int i = 0; !failed && i < OPERANDS; i++) {
    if (!dnnl.memory_desc_get_size(conv->operands[i])) continue;
    arguments[count].arg = roles[i];
    failed = dnnl.memory_create(&arguments[count].memory, conv->operands[i], dnnl.engine, addresses[i]);
    count += !failed;
  }
  int threads = set_threads(1);
  failed = failed || dnnl.primitive_execute(conv->primitive, stream, count, arguments);
  set_threads(threads);
  while (count) dnnl.memory_destroy(arguments[--count].memory);
  if (stream) dnnl.stream_destroy(stream);
  return !failed;
}
