// What a kernel built for the host and the simulator know of each other. It includes nothing, to build quickly.
#pragma once

namespace weft_twin {

struct Index {
  unsigned x, y, z;
};

// The thread that is running.
struct Place {
  Index thread, block, block_size, grid_size;
  void *dynamic_shared;
  bool waited;
};

// A library exports one of these for each kernel, as weft_twin_kernel_NAME.
struct Signature {
  void (*call)(void *const *arguments);
  unsigned count;
  const unsigned *sizes;
  const unsigned *alignments;
};

enum class Collective { synchronize, shuffle, ballot };

}  // namespace weft_twin

extern "C" {
extern weft_twin::Place weft_twin_place;
void weft_twin_wait();
void weft_twin_barrier(int line);

// Waits for the lanes in `mask`. A shuffle yields the value of lane `source`, a ballot one bit for each lane.
unsigned long long weft_twin_collective(weft_twin::Collective kind, unsigned mask, unsigned long long value,
                                        unsigned source);

// How often the thread has called this before.
unsigned weft_twin_turn();

// 16 bytes, or zeros for no source. They are poison until the thread has waited for them.
void weft_twin_copy_async(void *to, const void *from);
void weft_twin_commit_copies();
void weft_twin_await_copies(unsigned pending_groups);

void weft_twin_set_conditional(unsigned long long handle, unsigned value);
void weft_twin_trap(const char *what, const char *file, unsigned line);
}
