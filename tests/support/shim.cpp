// The GoogleTest side of test.h.
#include <gtest/gtest.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "tests/support/test.h"

namespace {

std::string directory;

// No test, nor any command that one starts, may touch the user's cache or depend on another test through it.
[[maybe_unused]] const int cache_is_off = setenv("WEFT_CACHE_DIR", "off", 1);

class CTest : public testing::Test {
 public:
  CTest(void (*body)(const void *), const void *argument) : body_(body), argument_(argument) {}

  void TestBody() override { body_(argument_); }

  void TearDown() override {
    if (!directory.empty()) std::filesystem::remove_all(directory);
    directory.clear();
  }

 private:
  void (*body_)(const void *);
  const void *argument_;
};

}  // namespace

void test_register(const char *suite, const char *name, const char *file, int line, void (*body)(const void *argument),
                   const void *argument) {
  testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                        [=]() -> testing::Test * { return new CTest(body, argument); });
}

bool test_check(bool passed, const char *file, int line, const char *format, ...) {
  if (passed) return true;
  char message[8192];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  ADD_FAILURE_AT(file, line) << message;
  return false;
}

const char *test_suite(void) {
  return testing::UnitTest::GetInstance()->current_test_info()->test_suite_name();
}

void test_skip(const char *reason) {
  GTEST_SKIP() << reason;
}

const char *test_directory(void) {
  if (directory.empty()) {
    directory = std::filesystem::temp_directory_path() / "weft-test-XXXXXX";
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
  }
  return directory.c_str();
}
