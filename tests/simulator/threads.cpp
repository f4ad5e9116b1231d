// Threads are fibers. A fiber runs one thread after another until one has to wait, so a kernel with no barrier never
// switches. A woken thread goes before an unstarted one, which lets warps drift as far apart as is legal.
#include "tests/simulator/threads.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <deque>

#include "tests/simulator/graph.h"
#include "tests/simulator/overlap.h"

// Saves the registers that a call preserves and the stack pointer, and resumes the stack `to`.
extern "C" void weft_twin_switch(void **out_from, void *to);
asm(R"(
  .pushsection .text
  .type weft_twin_switch, @function
weft_twin_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

weft_twin::Place weft_twin_place;

namespace simulator {
namespace {

using weft_twin::Collective;

struct Thread {
  weft_twin::Index index;
  void *stack;  // While it waits.
  Collective kind;
  unsigned mask;
  unsigned source;
  unsigned long long value;
  unsigned long long result;
};

// What a thread keeps from one warp operation to the next.
struct Progress {
  struct Copy {
    void *to;
    unsigned group;
    char bytes[16];
  };
  std::deque<Copy> copies;
  unsigned groups, turns;
};

struct Warp {
  unsigned waiting;
  unsigned gone;  // Lanes that have exited or that the block lacks.
};

struct Block {
  const Grid *grid;
  bool backwards;
  bool is_early;  // Its producers' writes are hidden, and a thread that waits for them stops.
  unsigned size, started, live, current;
  Thread threads[1024];
  Progress progress[1024];
  Warp warps[32];
  std::vector<unsigned> ready, at_barrier, at_wait;
  int barrier_line;
  std::vector<void *> idle_fibers;
  void *scheduler;
  std::string fault;
} &block = *new Block;

// Abandons the running fiber: an exception cannot leave one.
void fault(const std::string &what) {
  void *abandoned = nullptr;
  block.fault = "thread " + std::to_string(block.current) + ": " + what;
  weft_twin_switch(&abandoned, block.scheduler);
}

void suspend() {
  const weft_twin::Index index = weft_twin_place.thread;
  const bool waited = weft_twin_place.waited;
  weft_twin_switch(&block.threads[block.current].stack, block.scheduler);
  weft_twin_place.thread = index;
  weft_twin_place.waited = waited;
}

void try_barrier() {
  if (block.at_barrier.size() != block.live) return;
  block.ready.insert(block.ready.end(), block.at_barrier.begin(), block.at_barrier.end());
  block.at_barrier.clear();
}

// Completes the warp operation that a thread waits in, if all of its lanes are there.
void try_collective(unsigned waiter) {
  const unsigned first = waiter / 32 * 32;
  const Thread &model = block.threads[waiter];
  Thread *lanes = &block.threads[first];
  Warp &warp = block.warps[waiter / 32];
  if ((model.mask & warp.gone) && model.kind != Collective::synchronize) {
    fault("the mask of a shuffle or vote names a thread that has exited or does not exist");
  }
  const unsigned needed = model.mask & ~warp.gone;
  if ((warp.waiting & needed) != needed) return;
  unsigned ballot = 0;
  for (unsigned rest = needed; rest; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    if (lanes[lane].mask != model.mask || lanes[lane].kind != model.kind) return;
    if (lanes[lane].value) ballot |= 1U << lane;
  }
  warp.waiting &= ~needed;
  for (unsigned rest = needed; rest; rest &= rest - 1) {
    Thread &thread = lanes[__builtin_ctz(rest)];
    const unsigned long long shuffled = needed >> thread.source & 1 ? lanes[thread.source].value : ~0ULL;
    thread.result = model.kind == Collective::shuffle ? shuffled : ballot;
    block.ready.push_back(first + __builtin_ctz(rest));
  }
}

void run_thread(unsigned number) {
  block.current = number;
  weft_twin_place.thread = block.threads[number].index;
  weft_twin_place.waited = false;
  Progress &progress = block.progress[number];
  progress.copies.clear();
  progress.groups = progress.turns = 0;
  block.grid->signature->call(block.grid->arguments);
  if (block.grid->must_wait && !weft_twin_place.waited) {
    fault("exited without wait_for_producers(), though it is behind a programmatic edge");
  }
  Warp &warp = block.warps[number / 32];
  warp.gone |= 1U << number % 32;
  block.live--;
  if (!block.at_barrier.empty()) try_barrier();
  for (unsigned rest = warp.waiting; rest; rest &= (rest - 1) & warp.waiting) {
    try_collective(number / 32 * 32 + __builtin_ctz(rest));
  }
}

[[noreturn]] void fiber_main() {
  for (;;) {
    while (block.started < block.size && block.ready.empty()) {
      const unsigned turn = block.started++;
      run_thread(block.backwards ? block.size - 1 - turn : turn);
    }
    weft_twin_switch(&block.idle_fibers.emplace_back(), block.scheduler);
  }
}

void *new_fiber() {
  constexpr size_t stack_bytes = 256 << 10;
  constexpr size_t guard_bytes = 4096;
  constexpr int saved_registers = 6;
  static size_t count = 0;
  void *base = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(base != MAP_FAILED && mprotect(base, guard_bytes, PROT_NONE) == 0, "no memory for a stack",
          cudaErrorMemoryAllocation);
  const size_t stagger = count++ % 64 * 320;  // Keeps the stacks out of each other's cache sets.
  void **return_address = static_cast<void **>(base) + (stack_bytes - stagger) / sizeof(void *) - 2;
  *return_address = reinterpret_cast<void *>(fiber_main);
  return return_address - saved_registers;
}

void *next_fiber() {
  if (!block.ready.empty()) {
    block.current = block.ready.back();
    block.ready.pop_back();
    return block.threads[block.current].stack;
  }
  if (block.idle_fibers.empty()) return new_fiber();
  void *fiber = block.idle_fibers.back();
  block.idle_fibers.pop_back();
  return fiber;
}

void run_until_all_stop() {
  while (block.fault.empty() && (!block.ready.empty() || block.started < block.size)) {
    weft_twin_switch(&block.scheduler, next_fiber());
  }
}

void run_block(bool starts_early) {
  block.started = 0;
  block.live = block.size;
  block.ready.clear();
  block.at_barrier.clear();
  block.fault.clear();
  memset(block.warps, 0, sizeof block.warps);
  if (block.size % 32) block.warps[block.size / 32].gone = ~0U << block.size % 32;
  block.at_wait.clear();
  block.is_early = starts_early && Overlap::hide();
  run_until_all_stop();
  if (block.is_early) {
    if (!Overlap::reveal()) block.fault = "a write came before wait_for_producers()";
    block.is_early = false;
    block.ready = block.at_wait;
    run_until_all_stop();
  }
  if (block.fault.empty() && block.live > 0) {
    block.fault = "threads wait at a barrier or warp operation that others never reach";
  }
  if (block.fault.empty()) return;
  const weft_twin::Index &at = weft_twin_place.block;
  fail(cudaErrorLaunchFailure, "kernel %s, block (%u, %u, %u): %s", block.grid->name, at.x, at.y, at.z,
       block.fault.c_str());
}

weft_twin::Index index_in(const dim3 &size, uint64_t number) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

}  // namespace

void run_grid(const Grid &grid) {
  std::vector<char> shared(grid.shared_bytes);
  weft_twin_place.dynamic_shared = shared.data();
  weft_twin_place.grid_size = {grid.blocks.x, grid.blocks.y, grid.blocks.z};
  weft_twin_place.block_size = {grid.threads.x, grid.threads.y, grid.threads.z};
  block.grid = &grid;
  block.size = grid.threads.x * grid.threads.y * grid.threads.z;
  for (unsigned i = 0; i < block.size; i++) block.threads[i].index = index_in(grid.threads, i);
  const uint64_t count = uint64_t{grid.blocks.x} * grid.blocks.y * grid.blocks.z;
  const bool backwards = random_below(2) != 0;
  for (uint64_t i = 0; i < count; i++) {
    weft_twin_place.block = index_in(grid.blocks, backwards ? count - 1 - i : i);
    block.backwards = random_below(2) != 0;
    shared.assign(shared.size(), '\xff');
    run_block(grid.must_wait && (i == 0 || i + 1 == count));
  }
}

}  // namespace simulator

using namespace simulator;

void weft_twin_wait() {
  weft_twin_place.waited = true;
  if (!block.is_early) return;
  block.at_wait.push_back(block.current);
  suspend();
}

void weft_twin_barrier(int line) {
  if (!block.at_barrier.empty() && line != block.barrier_line) {
    fault("threads wait at different barriers, on lines " + std::to_string(block.barrier_line) + " and " +
          std::to_string(line));
  }
  block.barrier_line = line;
  block.at_barrier.push_back(block.current);
  try_barrier();
  suspend();
}

unsigned long long weft_twin_collective(Collective kind, unsigned mask, unsigned long long value, unsigned source) {
  const unsigned own_bit = 1U << block.current % 32;
  if (!(mask & own_bit)) fault("the mask of a warp operation leaves out its caller");
  Thread &thread = block.threads[block.current];
  thread = {thread.index, nullptr, kind, mask, source, value, 0};
  block.warps[block.current / 32].waiting |= own_bit;
  try_collective(block.current);
  suspend();
  return thread.result;
}

unsigned weft_twin_turn() {
  return block.progress[block.current].turns++;
}

void weft_twin_copy_async(void *to, const void *from) {
  Progress &progress = block.progress[block.current];
  Progress::Copy copy = {to, progress.groups, {}};
  const size_t offset = static_cast<char *>(to) - static_cast<char *>(weft_twin_place.dynamic_shared);
  if (block.grid->shared_bytes && offset + sizeof copy.bytes > block.grid->shared_bytes)
    fault("a copy ends outside the block's dynamic shared memory");
  if (from) memcpy(copy.bytes, from, sizeof copy.bytes);
  memset(to, 0xff, sizeof copy.bytes);
  progress.copies.push_back(copy);
}

void weft_twin_commit_copies() {
  block.progress[block.current].groups++;
}

void weft_twin_await_copies(unsigned pending_groups) {
  Progress &progress = block.progress[block.current];
  for (auto &copies = progress.copies; !copies.empty() && copies.front().group + pending_groups < progress.groups;
       copies.pop_front()) {
    memcpy(copies.front().to, copies.front().bytes, sizeof copies.front().bytes);
  }
}

void weft_twin_set_conditional(unsigned long long handle, unsigned value) {
  Condition *condition = lookup_condition(handle);
  if (!condition) return fault("cudaGraphSetConditional was given no live handle");
  condition->value = value;
}

void weft_twin_trap(const char *what, const char *file, unsigned line) {
  fault(std::string(what) + " at " + file + ":" + std::to_string(line));
}
