// The shape rule and reference of roi_align.
#include "ops/sample/roi_align.h"

#include <inttypes.h>
#include <math.h>

weft_roi_align_t weft_roi_align_describe(const weft_ir_node_t *node) {
  const weft_attribute_t *attributes = node->attributes;
  return (weft_roi_align_t){
      .scale = weft_attribute_float(attributes, "spatial_scale", 1),
      .samples = WEFT_MAX(weft_attribute_int(attributes, "sampling_ratio", 0), 0),
      .bins = {weft_attribute_int(attributes, "output_height", 1), weft_attribute_int(attributes, "output_width", 1)},
      .takes_largest = strcmp(weft_attribute_string(attributes, "mode", ""), "max") == 0,
      .is_half_pixel =
          strcmp(weft_attribute_string(attributes, "coordinate_transformation_mode", ""), "output_half_pixel") != 0,
  };
}

static weft_status_t roi_check(const weft_ir_node_t *node) {
  int choice;
  WEFT_TRY(weft_node_choice(node, "mode", (const char *const[]){"avg", "max", NULL}, &choice));
  WEFT_EXPECT(weft_roi_align_describe(node).samples <= WEFT_ROI_MOST_SAMPLES, "the sampling ratio is over %d",
              WEFT_ROI_MOST_SAMPLES);
  return weft_node_choice(node, "coordinate_transformation_mode",
                          (const char *const[]){"half_pixel", "output_half_pixel", NULL}, &choice);
}

static weft_status_t roi_infer(const weft_ir_node_t *node) {
  const weft_type_t *images = &node->inputs[WEFT_ROI_IMAGES]->type;
  const weft_type_t *boxes = &node->inputs[WEFT_ROI_BOXES]->type;
  const weft_type_t *numbers = &node->inputs[WEFT_ROI_NUMBERS]->type;
  int64_t height = weft_roi_align_describe(node).bins[0];
  int64_t width = weft_roi_align_describe(node).bins[1];
  WEFT_TRY(weft_expect_float(node, WEFT_ROI_IMAGES));
  WEFT_TRY(weft_expect_float(node, WEFT_ROI_BOXES));
  WEFT_EXPECT(images->rank == 4 && images->dims[2] && images->dims[3], "needs [N,C,H,W] with pixels, not %s",
              WEFT_SHOW_INPUT(node, WEFT_ROI_IMAGES));
  WEFT_EXPECT(boxes->rank == 2 && weft_dims_agree(boxes->dims[1], 4) && numbers->rank == 1 &&
                  weft_dims_agree(boxes->dims[0], numbers->dims[0]) &&
                  weft_dtype_class(numbers->dtype) == WEFT_CLASS_SIGNED,
              "needs boxes [R,4] and signed image numbers [R], not %s and %s", WEFT_SHOW_INPUT(node, WEFT_ROI_BOXES),
              WEFT_SHOW_INPUT(node, WEFT_ROI_NUMBERS));
  WEFT_EXPECT(height > 0 && width > 0, "an output of %" PRId64 " by %" PRId64 " has no bins", height, width);
  *weft_output_type(node) = WEFT_TYPE(images->dtype, boxes->dims[0], images->dims[1], height, width);
  return WEFT_OK;
}

// How many samples a bin has turns on the rounding of its size, so that is rounded as a device does.
static double rounded(const weft_type_t *images, double number) {
  return images->dtype == WEFT_F64 ? number : (float)number;
}

weft_roi_span_t weft_roi_span(const weft_roi_align_t *roi, const weft_layout_t *images, const double *box,
                              int32_t axis) {
  const weft_type_t *type = &images->type;
  double ends[2];
  for (int i = 0; i < 2; i++) {
    double end = rounded(type, box[3 - axis + 2 * i] * rounded(type, roi->scale));
    ends[i] = rounded(type, end - (roi->is_half_pixel ? 0.5 : 0));
  }
  double length = rounded(type, ends[1] - ends[0]);
  double bin = rounded(type, (roi->is_half_pixel ? length : fmax(length, 1)) / (double)roi->bins[axis - 2]);
  int64_t samples = roi->samples ? roi->samples : (int64_t)fmin(fmax(ceil(bin), 0), WEFT_ROI_MOST_SAMPLES);
  return (weft_roi_span_t){ends[0], bin, samples, type->dims[axis], images->strides[axis]};
}

weft_roi_pair_t weft_roi_pair(const weft_roi_span_t *span, int64_t bin, int64_t sample) {
  double at = span->start + (double)bin * span->bin + ((double)sample + 0.5) * span->bin / (double)span->samples;
  if (!(at >= -1 && at <= (double)span->size)) return (weft_roi_pair_t){0};
  at = WEFT_MIN(WEFT_MAX(at, 0), (double)(span->size - 1));
  int64_t low = (int64_t)at;
  double past = at - (double)low;
  return (weft_roi_pair_t){
      true, {low * span->stride, WEFT_MIN(low + 1, span->size - 1) * span->stride}, {1 - past, past}};
}

// A run of channels of one box.
typedef struct pooling {
  const weft_array_t *images;
  int64_t offset, channels;
  weft_roi_span_t down, across;
  bool takes_largest;
} pooling_t;

static void add_sample(const pooling_t *self, weft_roi_pair_t y, weft_roi_pair_t x, weft_number_t *results) {
  weft_number_t pixels[WEFT_MAX_RUN];
  if (!y.is_inside || !x.is_inside) {
    for (int64_t i = 0; self->takes_largest && i < self->channels; i++) results[i].real = fmax(results[i].real, 0);
    return;
  }
  for (int corner = 0; corner < 4; corner++) {
    double weight = y.weights[corner / 2] * x.weights[corner % 2];
    weft_array_load(self->images, self->offset + y.offsets[corner / 2] + x.offsets[corner % 2],
                    self->images->layout.strides[1], self->channels, pixels);
    for (int64_t i = 0; self->takes_largest && i < self->channels; i++)
      results[i].real = fmax(results[i].real, weight * pixels[i].real);
    for (int64_t i = 0; !self->takes_largest && i < self->channels; i++) results[i].real += weight * pixels[i].real;
  }
}

static void pool_bin(const pooling_t *self, int64_t row, int64_t column, weft_number_t *out_results) {
  int64_t count = self->down.samples * self->across.samples;
  for (int64_t i = 0; i < self->channels; i++) out_results[i].real = self->takes_largest && count ? -INFINITY : 0;
  for (int64_t y = 0; y < self->down.samples; y++) {
    for (int64_t x = 0; x < self->across.samples; x++)
      add_sample(self, weft_roi_pair(&self->down, row, y), weft_roi_pair(&self->across, column, x), out_results);
  }
  for (int64_t i = 0; count && !self->takes_largest && i < self->channels; i++) out_results[i].real /= (double)count;
}

static weft_status_t roi_reference(const weft_ir_node_t *node, const weft_array_t *inputs,
                                   const weft_array_t *outputs) {
  const int64_t *dims = outputs->layout.type.dims;
  const int64_t *strides = outputs->layout.strides;
  const weft_array_t *numbers = &inputs[WEFT_ROI_NUMBERS];
  const weft_array_t *boxes = &inputs[WEFT_ROI_BOXES];
  weft_roi_align_t roi = weft_roi_align_describe(node);
  pooling_t self = {.images = inputs, .takes_largest = roi.takes_largest};
  for (int64_t box = 0; box < dims[0]; box++) {
    int64_t image = weft_array_at(numbers, box * numbers->layout.strides[0]).integer;
    WEFT_REQUIRE(image >= 0 && image < inputs->layout.type.dims[0], WEFT_ERROR_FAULT,
                 "index %" PRId64 " is out of range for %" PRId64 " images", image, inputs->layout.type.dims[0]);
    double ends[4];
    for (int i = 0; i < 4; i++)
      ends[i] = weft_array_at(boxes, box * boxes->layout.strides[0] + i * boxes->layout.strides[1]).real;
    self.down = weft_roi_span(&roi, &inputs->layout, ends, 2);
    self.across = weft_roi_span(&roi, &inputs->layout, ends, 3);
    for (int64_t first = 0; first < dims[1]; first += WEFT_MAX_RUN) {
      self.offset = image * inputs->layout.strides[0] + first * inputs->layout.strides[1];
      self.channels = WEFT_MIN(dims[1] - first, WEFT_MAX_RUN);
      for (int64_t bin = 0; bin < dims[2] * dims[3]; bin++) {
        weft_number_t results[WEFT_MAX_RUN];
        pool_bin(&self, bin / dims[3], bin % dims[3], results);
        int64_t offset =
            box * strides[0] + first * strides[1] + bin / dims[3] * strides[2] + bin % dims[3] * strides[3];
        weft_array_store(outputs, offset, strides[1], self.channels, results);
      }
    }
  }
  return WEFT_OK;
}

// Four products and sums for each sample. Where the boxes decide, a bin is taken to have two along each axis.
static double roi_work(const weft_ir_node_t *node) {
  double samples = (double)weft_roi_align_describe(node).samples;
  return 8 * (samples > 0 ? samples * samples : 4) * (double)weft_type_count(weft_output_type(node));
}

const weft_op_def_t weft_op_roi_align = {
    .name = "roi_align",
    .traits = WEFT_OP_NO_GRADIENT,
    .required_inputs = 3,
    .attributes =
        "output_height:int output_width:int sampling_ratio:int spatial_scale:float mode:string "
        "coordinate_transformation_mode:string",
    .check = roi_check,
    .infer = roi_infer,
    .reference = roi_reference,
    .work = roi_work,
};
