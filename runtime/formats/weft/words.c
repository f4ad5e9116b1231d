// These words are in people's files, so none may change.
#include "runtime/formats/weft/words.h"

#include "runtime/base/error.h"
#include "weft/buffers.h"

#define WORDS(name, ...)                              \
  static const char *const name##s[] = {__VA_ARGS__}; \
  const weft_words_t weft_##name##_words = {name##s, WEFT_COUNT(name##s)};

WORDS(dtype, [WEFT_F16] = "f16", [WEFT_BF16] = "bf16", [WEFT_F32] = "f32", [WEFT_F64] = "f64", [WEFT_I8] = "i8",
      [WEFT_I16] = "i16", [WEFT_I32] = "i32", [WEFT_I64] = "i64", [WEFT_U8] = "u8", [WEFT_U16] = "u16",
      [WEFT_U32] = "u32", [WEFT_U64] = "u64", [WEFT_BOOL] = "bool", [WEFT_F8E4M3FN] = "f8e4m3fn",
      [WEFT_F8E4M3FNUZ] = "f8e4m3fnuz", [WEFT_F8E5M2] = "f8e5m2", [WEFT_F8E5M2FNUZ] = "f8e5m2fnuz",
      [WEFT_F8E8M0] = "f8e8m0", [WEFT_F4E2M1] = "f4e2m1", [WEFT_I4] = "i4", [WEFT_U4] = "u4", [WEFT_I2] = "i2",
      [WEFT_U2] = "u2")

WORDS(value_kind, [WEFT_VALUE_COMPUTED] = "computed", [WEFT_VALUE_INPUT] = "input", [WEFT_VALUE_WEIGHT] = "weight",
      [WEFT_VALUE_LITERAL] = "literal", [WEFT_VALUE_BUFFER] = "buffer", [WEFT_VALUE_EXTERNAL] = "external",
      [WEFT_VALUE_STATE] = "state")

WORDS(memory, [WEFT_MEMORY_HOST] = "host", [WEFT_MEMORY_DEVICE] = "device", [WEFT_MEMORY_PEER] = "peer")

WORDS(use, [WEFT_USE_READ] = "read", [WEFT_USE_CONSUME] = "consume", [WEFT_USE_WRITE] = "write",
      [WEFT_USE_UPDATE] = "update")

WORDS(attribute_kind, [WEFT_ATTRIBUTE_INT] = "int", [WEFT_ATTRIBUTE_FLOAT] = "float", [WEFT_ATTRIBUTE_BOOL] = "bool",
      [WEFT_ATTRIBUTE_STRING] = "string", [WEFT_ATTRIBUTE_INTS] = "ints", [WEFT_ATTRIBUTE_FLOATS] = "floats",
      [WEFT_ATTRIBUTE_STRINGS] = "strings")

WORDS(hint, "must_preserve", "in_place", "no_grad", "recompute")
