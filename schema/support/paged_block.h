#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "schema/support/bytes.h"

namespace strop {

// The memory behind Bytes::Paged. It counts the slices that reach into each page, and gives a page
// up when the last has gone: to the current budget's pool, or else to the system. Thread-safe.
class PagedBlock : public std::enable_shared_from_this<PagedBlock> {
 public:
  static Bytes Filled(size_t size, absl::FunctionRef<void(std::byte*)> fill);

  explicit PagedBlock(size_t size);
  ~PagedBlock();
  PagedBlock(const PagedBlock&) = delete;
  PagedBlock& operator=(const PagedBlock&) = delete;

  // The range must lie within bytes that are held already.
  Bytes Hold(const std::byte* start, size_t size);

 private:
  void Release(size_t first_page, size_t end_page);

  size_t page_bytes_;
  std::mutex mutex_;
  // For each page, how many slices reach into it.
  std::vector<uint32_t> holders_;
  std::byte* memory_;
};

}  // namespace strop
