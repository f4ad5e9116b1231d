// What saving does to the file, the link or the folder that is already there.
#define _GNU_SOURCE  // For O_TMPFILE.
#include "runtime/base/atomic_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "weft/formats.h"

static weft_status_t save(const char *name, const char *text) {
  return weft_bytes_save(test_path(name).text, text, strlen(text));
}

static void expect_text(const char *name, const char *want) {
  char text[16];
  test_read_file(name, text, sizeof text);
  EXPECT_STREQ(text, want);
}

static mode_t mode_of(const char *name) {
  struct stat facts = {0};
  EXPECT_EQ(lstat(test_path(name).text, &facts), 0);
  return facts.st_mode;
}

TEST(atomic_file, a_file_keeps_its_mode_and_a_new_one_follows_the_umask) {
  mode_t usual = umask(022);
  EXPECT_OK(save("file", "old"));
  EXPECT_EQ(mode_of("file"), S_IFREG | 0644);
  static const mode_t modes[] = {0600, 0640, 0775};
  for (size_t i = 0; i < WEFT_COUNT(modes); i++) {
    EXPECT_EQ(chmod(test_path("file").text, modes[i]), 0);
    EXPECT_OK(save("file", "new"));
    EXPECT_EQ(mode_of("file"), S_IFREG | modes[i]);
  }
  expect_text("file", "new");
  umask(usual);
}

TEST(atomic_file, saving_goes_where_symbolic_links_lead) {
  test_make_folder("versions");
  test_make_link("versions/latest", "2");
  test_make_link("relative", "versions/latest");
  test_make_link("absolute", test_path("relative").text);
  EXPECT_OK(save("relative", "first"));
  expect_text("versions/2", "first");
  EXPECT_EQ(chmod(test_path("versions/2").text, 0600), 0);
  EXPECT_OK(save("absolute", "second"));
  expect_text("versions/2", "second");
  EXPECT_EQ(mode_of("versions/2"), S_IFREG | 0600);
  EXPECT(S_ISLNK(mode_of("absolute")) && S_ISLNK(mode_of("relative")) && S_ISLNK(mode_of("versions/latest")));
  test_make_link("loop", "loop");
  EXPECT_FAILS(save("loop", "third"), WEFT_ERROR_IO, "loop");
}

TEST(atomic_file, a_killed_save_leaves_the_old_file_and_no_other) {
  test_make_folder("out");
  int unnamed = open(test_path("out").text, O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) SKIP("this file system has no files without names");
  close(unnamed);
  EXPECT_OK(save("out/file", "old"));
  test_path_t path = test_path("out/file");
  pid_t child = fork();
  if (child == 0) {
    static const char bytes[1 << 16];
    weft_writer_t writer;
    if (weft_writer_open(path.text, &writer) != WEFT_OK) _exit(1);
    weft_writer_write(&writer, bytes, sizeof bytes);
    raise(SIGKILL);
  }
  int status = 0;
  EXPECT(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
  expect_text("out/file", "old");
  DIR *folder = opendir(test_path("out").text);
  ASSERT(folder);
  int entries = 0;
  while (readdir(folder)) entries++;
  closedir(folder);
  EXPECT_EQ(entries, 3);  // With "." and "..".
}
