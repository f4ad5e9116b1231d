// roi_align on the CPU. The images and the output have their channels last, so each sample adds four rows.
#include "ops/cpu.h"
#include "ops/sample/roi_align.h"
#include "runtime/cpu/blocks.h"

enum { OUTPUT = WEFT_ROI_NUMBERS + 1 };

typedef struct pooling {
  weft_roi_align_t roi;
  weft_layout_t images;
  weft_dtype_t number_dtype;
  weft_parts_t rows;  // Of bins, over all the boxes.
} pooling_t;

static void add_sample(const pooling_t *self, const float *image, weft_roi_pair_t y, weft_roi_pair_t x,
                       float *results) {
  int64_t channels = self->images.type.dims[1];
  if (!y.is_inside || !x.is_inside) {
    for (int64_t i = 0; self->roi.takes_largest && i < channels; i++) results[i] = WEFT_MAX(results[i], 0.0F);
    return;
  }
  for (int corner = 0; corner < 4; corner++) {
    const float *pixel = image + y.offsets[corner / 2] + x.offsets[corner % 2];
    float weight = (float)(y.weights[corner / 2] * x.weights[corner % 2]);
    bool takes_largest = self->roi.takes_largest;
    WEFT_VECTORIZE for (int64_t i = 0; i < channels; i++) {
      float term = weight * pixel[i];
      float largest = term > results[i] ? term : results[i];
      results[i] = takes_largest ? largest : results[i] + term;
    }
  }
}

static void pool_row(const pooling_t *self, const float *image, const float *box, int64_t row, float *results) {
  const double ends[] = {box[0], box[1], box[2], box[3]};
  weft_roi_span_t down = weft_roi_span(&self->roi, &self->images, ends, 2);
  weft_roi_span_t across = weft_roi_span(&self->roi, &self->images, ends, 3);
  int64_t channels = self->images.type.dims[1];
  int64_t length = self->roi.bins[1] * channels;
  int64_t count = down.samples * across.samples;
  for (int64_t i = 0; i < length; i++) results[i] = self->roi.takes_largest && count ? -__builtin_inff() : 0;
  for (int64_t i = 0; i < down.samples; i++) {
    weft_roi_pair_t y = weft_roi_pair(&down, row, i);
    for (int64_t column = 0; column < self->roi.bins[1]; column++) {
      for (int64_t j = 0; j < across.samples; j++)
        add_sample(self, image, y, weft_roi_pair(&across, column, j), results + column * channels);
    }
  }
  if (self->roi.takes_largest || !count) return;
  WEFT_VECTORIZE for (int64_t i = 0; i < length; i++) results[i] /= (float)count;
}

static void roi_task(const void *parameters, weft_task_t *task) {
  const pooling_t *self = parameters;
  weft_range_t rows = weft_part(&self->rows, task->index);
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    int64_t box = row / self->roi.bins[0];
    int64_t image = weft_index_at(self->number_dtype, task->operands[WEFT_ROI_NUMBERS], box);
    if (image < 0 || image >= self->images.type.dims[0]) {
      task->has_failed = true;
      return;
    }
    pool_row(self, (const float *)task->operands[WEFT_ROI_IMAGES] + image * self->images.strides[0],
             (const float *)task->operands[WEFT_ROI_BOXES] + 4 * box, row % self->roi.bins[0],
             (float *)task->operands[OUTPUT] + row * self->roi.bins[1] * self->images.type.dims[1]);
  }
}

static void roi_plan(weft_jobs_t *jobs) {
  const weft_ir_node_t *node = jobs->node;
  pooling_t self = {.roi = weft_roi_align_describe(node),
                    .images = *weft_operand_layout(node, WEFT_ROI_IMAGES),
                    .number_dtype = node->inputs[WEFT_ROI_NUMBERS]->type.dtype};
  self.rows = weft_jobs_parts(jobs, weft_output_type(node)->dims[0] * self.roi.bins[0]);
  weft_jobs_add(jobs, roi_task, &self, sizeof self, self.rows.parts, 0);
}

const weft_lowering_t weft_roi_align_by_channels = WEFT_CPU_LOWERING("channels", weft_fit_float, roi_plan);
