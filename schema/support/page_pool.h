// Memory for the start of a model. A page fault costs more than packing the weights in that page,
// so a start should touch each page once: the pages that a file's weights give up take the next
// packed ones, one layer's temporaries the next layer's, and the arena gets what is left.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "schema/os/pages.h"

namespace strop {

// While it is open, it hands out blocks and keeps freed pages for the next. Once it is closed,
// freed pages go back to the system at once. Thread-safe.
class PagePool {
 public:
  PagePool() = default;
  ~PagePool();
  PagePool(const PagePool&) = delete;
  PagePool& operator=(const PagePool&) = delete;

  using Preparer = void (*)(void* start, size_t size);

  // For about this many bytes. It stays as it is if those are too few to gain anything. `prepare`
  // does what PrepareToWrite does, but may use threads.
  void Open(uint64_t expected_bytes, Preparer prepare = PrepareToWrite);
  // Costs nothing unless it is open.
  void Close() {
    if (is_open_.load(std::memory_order_relaxed)) GiveBackFreePages();
  }

  // Uninitialised memory at kAlignment. Null if it is closed, or the heap suits the size better.
  // Throws bad_alloc.
  std::byte* Allocate(uint64_t size);
  void Free(std::byte* block, size_t size);

  // PrepareToWrite for any memory. Of its own, it skips the pages that are known to be there.
  void Prepare(std::byte* start, size_t size);

  // Takes over the memory behind whole pages that someone else has mapped and written. Their
  // contents are lost. If it returns false, they are as they were.
  bool Adopt(std::byte* pages, size_t size);

 private:
  // Offsets in a chunk.
  struct Range {
    size_t begin;
    size_t end;
  };
  // One mapping.
  struct Chunk {
    std::byte* memory;
    size_t size;
    bool is_huge;
    // In order, and never adjacent. It has room for every block to be freed.
    std::vector<Range> free;
    size_t blocks = 0;
    // The pages from here on have never been handed out, nor adopted.
    size_t frontier = 0;
    // Those up to here have been prepared or adopted since the pool was opened.
    size_t prepared = 0;
    int adoptions = 0;

    std::byte* Take(size_t bytes);
    // Returns the free range that the bytes become part of.
    Range Give(Range bytes);
    void DiscardWholePages(Range range) const;
    // Unmaps all from `end` on, which must be free.
    void Truncate(size_t end);
    void Unmap() const;
  };

  void GiveBackFreePages();
  Chunk& AddChunk(size_t least_bytes);
  std::vector<Chunk>::iterator ChunkOf(const std::byte* address);

  std::atomic<bool> is_open_ = false;
  std::mutex mutex_;
  uint64_t expected_bytes_ = 0;
  Preparer prepare_ = PrepareToWrite;
  std::vector<Chunk> chunks_;
};

}  // namespace strop
