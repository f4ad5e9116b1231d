// roi_align reports an image number that is out of range.
#include "tests/support/every_device.h"

EVERY_DEVICE_TEST(roi_align, a_bad_image_number_fails_the_launch) {
  weft_graph_t *graph = test_graph();
  weft_value_t images = weft_graph_input(graph, "images", WEFT_TYPE(WEFT_F32, 2, 3, 4, 4));
  weft_value_t boxes = weft_graph_input(graph, "boxes", WEFT_TYPE(WEFT_F32, 1, 4));
  weft_value_t numbers = weft_graph_input(graph, "numbers", WEFT_TYPE(WEFT_I64, 1));
  weft_graph_output(graph, "y", TEST_NODE(graph, "roi_align", NULL, images, boxes, numbers));
  weft_session_t *session = test_session(graph, TEST_OPTIONS(.device = device));
  for (int64_t number = -1; session && number <= 2; number++) {
    EXPECT_OK(test_feed(session, graph, 1));
    EXPECT_OK(weft_session_set_input(session, "numbers", &(weft_tensor_t){WEFT_TYPE(WEFT_I64, 1), &number}));
    EXPECT_EQ(weft_session_run(session), number == 0 || number == 1 ? WEFT_OK : WEFT_ERROR_FAULT);
  }
  weft_session_destroy(session);
  weft_graph_destroy(graph);
}
