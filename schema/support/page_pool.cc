#include "schema/support/page_pool.h"

#include <algorithm>

#include "schema/support/bytes.h"

namespace strop {
namespace {

// Below this, the system calls cost more time than the pool saves.
constexpr uint64_t kLeastBytesWorthPooling = 128 << 10;
// Smaller blocks fill the gaps of the heap.
constexpr uint64_t kSmallestPooledBlock = 1 << 10;
// Larger blocks get mappings of their own. Address space is scarce on a 32-bit CPU.
constexpr uint64_t kLargestChunk = sizeof(void*) == 8 ? 64 << 20 : 8 << 20;
constexpr uint64_t kSmallestChunk = 4 << 20;
// Clearing a huge page and giving half of it back costs less than the faults for the other half.
constexpr uint64_t kLeastBytesForHugePages = kHugePageBytes / 2;

// Moving pages costs as much as a dozen faults. It also makes a mapping, of which Linux allows a
// process 65,530.
constexpr size_t kSmallestAdoption = 64 << 10;
constexpr int kMostAdoptionsInProcess = 4096;
std::atomic<int> adoptions_in_process = 0;

}  // namespace

std::byte* PagePool::Chunk::Take(size_t bytes) {
  const auto fits = [&](const Range& range) { return range.end - range.begin >= bytes; };
  if (std::ranges::none_of(free, fits)) return nullptr;
  if (free.capacity() < blocks + 2) free.reserve(2 * (blocks + 2));
  const auto range = std::ranges::find_if(free, fits);
  std::byte* block = memory + range->begin;
  range->begin += bytes;
  frontier = std::max<size_t>(frontier, AlignUp(range->begin, PageBytes()));
  if (range->begin == range->end) free.erase(range);
  ++blocks;
  return block;
}

PagePool::Range PagePool::Chunk::Give(Range bytes) {
  --blocks;
  auto next = std::ranges::lower_bound(free, bytes.end, {}, &Range::begin);
  if (next != free.end() && next->begin == bytes.end) {
    bytes.end = next->end;
    next = free.erase(next);
  }
  if (next == free.begin() || std::prev(next)->end != bytes.begin) return *free.insert(next, bytes);
  std::prev(next)->end = bytes.end;
  return *std::prev(next);
}

void PagePool::Chunk::DiscardWholePages(Range range) const {
  const size_t begin = AlignUp(range.begin, PageBytes());
  const size_t end = range.end / PageBytes() * PageBytes();
  if (begin < end) DiscardPages(memory + begin, end - begin);
}

void PagePool::Chunk::Truncate(size_t end) {
  if (end >= size) return;
  FreePages(memory + end, size - end);
  size = free.back().end = end;
  frontier = std::min(frontier, end);
  if (free.back().begin == end) free.pop_back();
}

void PagePool::Chunk::Unmap() const {
  if (size > 0) FreePages(memory, size);
  adoptions_in_process -= adoptions;
}

PagePool::~PagePool() {
  for (const Chunk& chunk : chunks_) chunk.Unmap();
}

void PagePool::Open(uint64_t expected_bytes, Preparer prepare) {
  if (expected_bytes < kLeastBytesWorthPooling) return;
  const std::lock_guard lock(mutex_);
  expected_bytes_ = expected_bytes;
  prepare_ = prepare;
  is_open_ = true;
}

void PagePool::GiveBackFreePages() {
  const std::lock_guard lock(mutex_);
  is_open_ = false;
  for (Chunk& chunk : chunks_) {
    if (chunk.blocks == 0) {
      chunk.Unmap();
      continue;
    }
    chunk.prepared = 0;
    if (!chunk.free.empty() && chunk.free.back().end == chunk.size) {
      chunk.Truncate(AlignUp(chunk.free.back().begin, PageBytes()));
    }
    // Otherwise the system would refill discarded pages, to make huge pages of what is left.
    if (chunk.is_huge) AvoidHugePages(chunk.memory, chunk.size);
    for (const Range& range : chunk.free) chunk.DiscardWholePages(range);
  }
  std::erase_if(chunks_, [](const Chunk& chunk) { return chunk.blocks == 0; });
}

PagePool::Chunk& PagePool::AddChunk(size_t least_bytes) {
  // Packed weights may be larger than their originals, and the arena comes on top.
  const uint64_t usual = std::clamp(4 * expected_bytes_, kSmallestChunk, kLargestChunk);
  const size_t size = AlignUp(std::max<uint64_t>(usual, least_bytes), kHugePageBytes);
  const bool is_huge =
      std::max<uint64_t>(expected_bytes_, least_bytes) >= kLeastBytesForHugePages &&
      AreHugePagesQuick();
  // All else that can throw comes before the mapping.
  std::vector<Range> free = {{0, size}};
  chunks_.reserve(chunks_.size() + 1);
  Chunk& chunk = chunks_.emplace_back(Chunk{AllocatePages(size), size, is_huge, std::move(free)});
  (is_huge ? PreferHugePages : AvoidHugePages)(chunk.memory, size);
  return chunk;
}

std::byte* PagePool::Allocate(uint64_t size) {
  if (!is_open_.load(std::memory_order_relaxed) || size < kSmallestPooledBlock ||
      size > kLargestChunk) {
    return nullptr;
  }
  const size_t bytes = AlignUp(size);
  const std::lock_guard lock(mutex_);
  if (!is_open_) return nullptr;
  for (Chunk& chunk : chunks_) {
    if (std::byte* block = chunk.Take(bytes)) return block;
  }
  return AddChunk(bytes).Take(bytes);
}

std::vector<PagePool::Chunk>::iterator PagePool::ChunkOf(const std::byte* address) {
  return std::ranges::find_if(chunks_, [&](const Chunk& chunk) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(chunk.memory) <
           chunk.size;
  });
}

void PagePool::Prepare(std::byte* start, size_t size) {
  if (!is_open_.load(std::memory_order_relaxed)) return PrepareToWrite(start, size);
  std::unique_lock lock(mutex_);
  if (const auto chunk = ChunkOf(start); chunk != chunks_.end() && is_open_) {
    std::byte* const end = start + size;
    start = std::clamp(chunk->memory + chunk->prepared, start, end);
    size = end - start;
    chunk->prepared = std::max<size_t>(chunk->prepared, end - chunk->memory);
  }
  const Preparer prepare = prepare_;
  lock.unlock();
  prepare(start, size);
}

void PagePool::Free(std::byte* block, size_t size) {
  const std::lock_guard lock(mutex_);
  const auto chunk = ChunkOf(block);
  const auto offset = static_cast<size_t>(block - chunk->memory);
  const Range bytes{offset, offset + static_cast<size_t>(AlignUp(size))};
  const Range joined = chunk->Give(bytes);
  if (is_open_) return;
  if (chunk->blocks == 0) {
    chunk->Unmap();
    chunks_.erase(chunk);
    return;
  }
  // The rest of the joined range has been discarded before.
  chunk->DiscardWholePages({std::max(joined.begin, bytes.begin / PageBytes() * PageBytes()),
                            std::min<size_t>(joined.end, AlignUp(bytes.end, PageBytes()))});
}

bool PagePool::Adopt(std::byte* pages, size_t size) {
  if (!is_open_.load(std::memory_order_relaxed) || size < kSmallestAdoption ||
      adoptions_in_process >= kMostAdoptionsInProcess) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (!is_open_ || chunks_.empty()) return false;
  Chunk& chunk = chunks_.back();
  // Small pages among huge ones would cost more than they save.
  if (chunk.is_huge || size > chunk.size - chunk.frontier) return false;
  switch (MovePages(pages, chunk.memory + chunk.frontier, size)) {
    case PageMove::kDone:
      chunk.prepared = chunk.frontier += size;
      ++chunk.adoptions;
      ++adoptions_in_process;
      return true;
    case PageMove::kTargetLost:
      // Those addresses may be someone else's by now, so the chunk ends before them.
      chunk.Truncate(chunk.frontier + size);
      chunk.size = chunk.free.back().end = chunk.frontier;
      if (chunk.free.back().begin == chunk.size) chunk.free.pop_back();
      return false;
    default:
      return false;
  }
}

}  // namespace strop
