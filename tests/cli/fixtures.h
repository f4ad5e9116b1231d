// Writing the small files that tests give to the command.
#pragma once

#include "tests/support/command.h"
#include "tests/support/files.h"
#include "weft/weft.h"

static inline void save_tensor(const char *name, weft_type_t type, void *data) {
  EXPECT_OK(weft_tensor_save(test_path(name).text, &(weft_tensor_t){type, data}));
}

static inline void save_text(const char *name, const char *text) {
  test_write_file(name, text, strlen(text));
}
