// What a kernel behind a programmatic edge finds before it waits. Nodes run one after another here, so the simulator
// notes what a producer wrote, and hides that again until the consumer's threads have waited.
#pragma once

#include <cstddef>
#include <vector>

namespace simulator {

struct Span {
  char *start;
  size_t bytes;
};

using Spans = std::vector<Span>;

// Lasts while one node runs.
class Overlap {
 public:
  // `out_writes` may be null.
  Overlap(const Spans &unwritten, Spans *out_writes);
  Overlap(const Overlap &) = delete;
  Overlap &operator=(const Overlap &) = delete;
  ~Overlap();

  // Finds what the node changed.
  void end();

  // The running node may be about to write here. Only the start of a long range is watched.
  static void note_use(const void *start, size_t bytes);

  // Poisons what the node's producers have yet to write. False if there is nothing.
  static bool hide();

  // Undoes that. False if something was written there meanwhile.
  static bool reveal();

 private:
  struct Copy {
    char *start;
    std::vector<char> bytes;
  };

  static Overlap *current;
  const Spans &unwritten;
  Spans *writes;
  std::vector<Copy> before, hidden;
};

}  // namespace simulator
