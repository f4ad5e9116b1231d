// The disk cache: where it is, what it saves, and that its faults are misses.
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/tuning/disk_cache.h"
#include "tests/capture/starts.h"
#include "tests/support/command.h"

static test_path_t only_entry(void) {
  test_path_t path = {0};
  glob_t found = {0};
  glob(test_path("a/cache/*").text, 0, NULL, &found);
  if (EXPECT_EQ(found.gl_pathc, 1)) snprintf(path.text, sizeof path.text, "%s", found.gl_pathv[0]);
  globfree(&found);
  return path;
}

static work_t start_cached(int64_t size) {
  test_path_t folder = test_path("a/cache");
  return start_once(MODEL_ON_GPU(.cache_directory = folder.text), size, false);
}

static void expect_cold(work_t work) {
  EXPECT(work.compilations > 0 && work.steps_timed > 0);
}

TEST(gpu_disk_cache, another_process_leaves_nothing_to_compile_or_time) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  expect_success("run m.weft --device cuda --dim batch=40 --cache a/cache");
  EXPECT_NO_WORK(start_cached(40));
  EXPECT_NO_WORK(start_cached(37));
  expect_cold(start_once(MODEL_ON_GPU(.cache_directory = "off"), 40, false));
}

TEST(gpu_disk_cache, a_file_that_is_saved_from_a_warm_start_is_whole) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  expect_cold(start_cached(40));
  expect_success("convert m.weft m.weft --tune --dim batch=40 --cache a/cache");
  start_t start;
  start_open(&start, MODEL_ON_GPU(.cache_directory = "off"), true);
  EXPECT_NO_WORK(start_run(&start, 40));
  start_close(&start);
}

TEST(gpu_disk_cache, a_damaged_entry_is_a_miss_and_is_replaced) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  expect_cold(start_cached(40));
  struct stat facts;
  ASSERT(stat(only_entry().text, &facts) == 0);
  FILE *entry = fopen(only_entry().text, "r+b");
  ASSERT(entry);
  EXPECT(fseek(entry, facts.st_size / 2, SEEK_SET) == 0 && fputs("damage", entry) >= 0);
  EXPECT(fclose(entry) == 0);
  expect_cold(start_cached(40));
  EXPECT(truncate(only_entry().text, facts.st_size / 2) == 0);
  expect_cold(start_cached(40));
  EXPECT_NO_WORK(start_cached(40));
}

TEST(gpu_disk_cache, a_folder_that_cannot_be_written_is_a_miss) {
  if (!test_gpu_present()) return;
  start_save_classifier();
  test_write_file("a", "", 0);
  for (int i = 0; i < 2; i++) expect_cold(start_cached(40));
}

TEST(disk_cache, the_option_goes_before_the_environment) {
  weft_pool_t pool = {0};
  const char *const names[] = {"WEFT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"};
  const char *const folders[] = {"/place", "/place/weft", "/place/.cache/weft"};
  const char *before[WEFT_COUNT(names)];
  for (size_t i = 0; i < WEFT_COUNT(names); i++) {
    before[i] = weft_pool_string(&pool, getenv(names[i]));
    setenv(names[i], "/place", 1);
  }
  EXPECT_STREQ(weft_disk_folder("mine", &pool), "mine");
  EXPECT(!weft_disk_folder("off", &pool));
  for (size_t i = 0; i < WEFT_COUNT(names); i++) {
    EXPECT_STREQ(weft_disk_folder(NULL, &pool), folders[i]);
    unsetenv(names[i]);
  }
  EXPECT(!weft_disk_folder(NULL, &pool));
  for (size_t i = 0; i < WEFT_COUNT(names); i++) {
    if (before[i]) setenv(names[i], before[i], 1);
  }
  weft_pool_clear(&pool);
}

TEST(disk_cache, writers_add_to_an_entry_and_it_keeps_the_latest) {
  weft_pool_t pool = {0};
  const char *path = weft_disk_path(test_directory(), &(weft_digest_t){0}, &pool);
  weft_tuning_list_t lists[] = {{.targets.pool = &pool}, {.targets.pool = &pool}, {.targets.pool = &pool}};
  for (uint32_t key = 0; key <= WEFT_DISK_MOST_RESULTS; key++)
    EXPECT_OK(weft_tuning_put(&lists[key > 10], &(weft_tuning_t){"gpu", &key, sizeof key, .variant = key}));
  for (int i = 0; i < 2; i++) weft_disk_write(path, &lists[i], WEFT_DISK_MOST_BYTES);
  EXPECT_OK(weft_disk_read(path, &lists[2]));
  if (EXPECT_EQ(lists[2].entries.count, WEFT_DISK_MOST_RESULTS)) EXPECT_EQ(lists[2].entries.items[0]->variant, 1);
  weft_pool_clear(&pool);
}

TEST(disk_cache, the_least_recently_used_entries_leave_and_other_files_stay) {
  static const char code[10000];
  weft_pool_t pool = {0};
  weft_tuning_list_t list = {.targets.pool = &pool};
  EXPECT_OK(weft_tuning_put_image(&list, &(weft_code_image_t){"digest", 6, code, sizeof code, false}));
  test_path_t other = test_write_file("notes.weftcache", code, sizeof code);
  const char *paths[3];
  for (int i = 0; i < 3; i++) {
    paths[i] = weft_disk_path(test_directory(), &(weft_digest_t){{(unsigned char)i}}, &pool);
    if (i == 2) EXPECT_OK(weft_disk_read(paths[0], &list));
    weft_disk_write(paths[i], &list, sizeof code * 5 / 2);
    EXPECT(utimensat(AT_FDCWD, paths[i], (struct timespec[]){{.tv_sec = i}, {.tv_sec = i}}, 0) == 0);
  }
  for (int i = 0; i < 3; i++) EXPECT_EQ(access(paths[i], F_OK) == 0, i != 1);
  EXPECT(access(other.text, F_OK) == 0);
  weft_pool_clear(&pool);
}
