// A node's writes are found by comparing the memory that it uses with a copy.
#include "tests/simulator/overlap.h"

#include <algorithm>
#include <cstring>

namespace simulator {
namespace {

constexpr size_t most_watched_bytes = 128 << 10;
constexpr size_t word_bytes = 4;
constexpr char poison = '\xff';

}  // namespace

Overlap *Overlap::current = nullptr;

Overlap::Overlap(const Spans &pending, Spans *out_writes) : unwritten(pending), writes(out_writes) {
  current = this;
}

Overlap::~Overlap() {
  current = nullptr;
}

void Overlap::note_use(const void *start, size_t bytes) {
  if (!current || !current->writes) return;
  char *first = static_cast<char *>(const_cast<void *>(start));
  current->before.push_back({first, {first, first + std::min(bytes, most_watched_bytes)}});
}

void Overlap::end() {
  for (const Copy &copy : before) {
    if (copy.bytes.empty() || memcmp(copy.start, copy.bytes.data(), copy.bytes.size()) == 0) continue;
    for (size_t at = 0; at < copy.bytes.size(); at += word_bytes) {
      const size_t bytes = std::min(word_bytes, copy.bytes.size() - at);
      if (memcmp(copy.start + at, &copy.bytes[at], bytes) == 0) continue;
      if (writes->empty() || writes->back().start + writes->back().bytes != copy.start + at)
        writes->push_back({copy.start + at, 0});
      writes->back().bytes += bytes;
    }
  }
}

// Spans may overlap, so all are copied before any is poisoned.
bool Overlap::hide() {
  if (!current) return false;
  for (const Span &span : current->unwritten)
    current->hidden.push_back({span.start, {span.start, span.start + span.bytes}});
  for (const Span &span : current->unwritten) memset(span.start, poison, span.bytes);
  return !current->unwritten.empty();
}

bool Overlap::reveal() {
  const bool is_intact = std::all_of(current->unwritten.begin(), current->unwritten.end(), [](const Span &span) {
    return std::count(span.start, span.start + span.bytes, poison) == static_cast<ptrdiff_t>(span.bytes);
  });
  for (const Copy &copy : current->hidden) std::copy(copy.bytes.begin(), copy.bytes.end(), copy.start);
  current->hidden.clear();
  return is_intact;
}

}  // namespace simulator
