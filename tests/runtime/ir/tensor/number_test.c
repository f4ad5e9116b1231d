// Conversions into and out of stored elements.
#include "runtime/ir/tensor/number.h"

#include "tests/support/graphs.h"

static double decoded(weft_dtype_t dtype, uint16_t bits) {
  return weft_tensor_get(&(weft_tensor_t){{.dtype = dtype}, &bits}, 0);
}

static uint16_t encoded(weft_dtype_t dtype, double number) {
  uint16_t bits = 0;
  weft_tensor_set(&(weft_tensor_t){{.dtype = dtype}, &bits}, 0, number);
  return bits;
}

static double stored(weft_dtype_t dtype, double number) {
  uint64_t element = 0;
  weft_tensor_t tensor = {{.dtype = dtype}, &element};
  weft_tensor_set(&tensor, 0, number);
  return weft_tensor_get(&tensor, 0);
}

TEST(numbers, have_the_standard_16_bit_encodings) {
  EXPECT_NEAR(decoded(WEFT_F16, 0x3c00), 1, 0);
  EXPECT_NEAR(decoded(WEFT_F16, 0xfbff), -65504, 0);
  EXPECT_NEAR(decoded(WEFT_F16, 0x0001), 0x1p-24, 0);
  EXPECT_NEAR(decoded(WEFT_BF16, 0xc0a0), -5, 0);
  EXPECT_EQ(encoded(WEFT_F16, 65519.999), 0x7bff);
  EXPECT_EQ(encoded(WEFT_F16, 65520), 0x7c00);
  EXPECT_EQ(encoded(WEFT_F16, -INFINITY), 0xfc00);
  EXPECT_EQ(encoded(WEFT_BF16, 1e300), 0x7f80);
  EXPECT_EQ(encoded(WEFT_BF16, -1e-300), 0x8000);
  EXPECT(isnan(stored(WEFT_F16, NAN)) && isnan(stored(WEFT_BF16, NAN)));
}

// Tries each finite number, the tie above it, and the doubles on either side of that tie.
static void check_rounding(weft_dtype_t dtype, uint16_t infinity) {
  for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
    double number = decoded(dtype, bits);
    double tie = (number + decoded(dtype, bits + 1)) / 2;
    bool is_right = encoded(dtype, number) == bits && encoded(dtype, -number) == (bits | 0x8000) &&
                    encoded(dtype, tie) == bits + bits % 2 && encoded(dtype, nextafter(tie, 0)) == bits &&
                    encoded(dtype, nextafter(tie, INFINITY)) == bits + 1;
    if (!EXPECT_THAT(is_right, "%s misrounds near %#x", weft_dtype_name(dtype), bits)) return;
  }
}

TEST(numbers, round_to_the_nearest_16_bit_float) {
  check_rounding(WEFT_F16, 0x7c00);
  check_rounding(WEFT_BF16, 0x7f80);
}

TEST(numbers, narrow_from_float32_as_they_do_from_double) {
  for (weft_dtype_t dtype = WEFT_F16; dtype <= WEFT_BF16; dtype++) {
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 0x1000 - (bits >> 30 & 1)) {
      float number;
      uint16_t half;
      memcpy(&number, &(uint32_t){(uint32_t)bits}, sizeof number);
      ASSERT(weft_elements_move(WEFT_F32, &number, 1, dtype, &half, 1, 1) && half == encoded(dtype, number));
    }
  }
}

TEST(numbers, truncate_into_integers) {
  EXPECT_NEAR(stored(WEFT_I32, -2.9), -2, 0);
  EXPECT_NEAR(stored(WEFT_U8, 257), 1, 0);
  EXPECT_NEAR(stored(WEFT_I64, NAN), 0, 0);
  EXPECT_NEAR(stored(WEFT_I64, -1e30), -0x1p63, 0);
  EXPECT_NEAR(stored(WEFT_U64, 0x1.8p63), 0x1.8p63, 0);
  EXPECT_NEAR(stored(WEFT_BOOL, 0.25), 1, 0);
}
