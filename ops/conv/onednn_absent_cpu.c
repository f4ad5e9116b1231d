// In place of onednn_cpu.c, where the build finds no oneDNN.
#include "ops/conv/onednn.h"

void weft_onednn_survey(const weft_surveyor_t *surveyor) {
  weft_set_error("this build has none: install oneDNN 3, and build weft again");
  weft_surveyor_report_library(surveyor, (weft_survey_item_t){.name = "oneDNN", .details = "optional"}, NULL);
}

bool weft_onednn_choose_layout(const weft_onednn_shape_t *shape, weft_onednn_layout_t *out_layout) {
  (void)shape, (void)out_layout;
  return false;
}

const weft_onednn_conv_t *weft_onednn_create(weft_pool_t *pool, const weft_onednn_shape_t *shape,
                                             size_t *out_scratch_bytes) {
  (void)pool, (void)shape;
  *out_scratch_bytes = 0;
  return NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is that of the real one.
bool weft_onednn_run(const weft_onednn_conv_t *conv, const float *x, const float *filters, const float *bias, float *y,
                     void *scratch) {
  (void)conv, (void)x, (void)filters, (void)bias, (void)y, (void)scratch;
  return false;
}
