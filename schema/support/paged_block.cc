#include "schema/support/paged_block.h"

#include "schema/os/pages.h"
#include "schema/support/memory_budget.h"
#include "schema/support/page_pool.h"

namespace strop {

Bytes PagedBlock::Filled(size_t size, absl::FunctionRef<void(std::byte*)> fill) {
  const auto block = std::make_shared<PagedBlock>(size);
  PreferHugePages(block->memory_, size / kHugePageBytes * kHugePageBytes);
  fill(block->memory_);
  // Otherwise the system would refill discarded pages, to make huge pages of what is left.
  AvoidHugePages(block->memory_, size);
  return block->Hold(block->memory_, size);
}

PagedBlock::PagedBlock(size_t size)
    : page_bytes_(PageBytes()),
      holders_(AlignUp(size, page_bytes_) / page_bytes_),
      memory_(AllocatePages(holders_.size() * page_bytes_)) {}

PagedBlock::~PagedBlock() { FreePages(memory_, holders_.size() * page_bytes_); }

Bytes PagedBlock::Hold(const std::byte* start, size_t size) {
  const auto offset = static_cast<size_t>(start - memory_);
  const size_t first = offset / page_bytes_;
  const size_t end = size == 0 ? first : (offset + size - 1) / page_bytes_ + 1;
  {
    const std::lock_guard lock(mutex_);
    for (size_t page = first; page < end; ++page) ++holders_[page];
  }
  const auto release = [self = shared_from_this(), first, end](const std::byte* /*start*/) {
    self->Release(first, end);
  };
  Bytes bytes({start, release}, size);
  bytes.block_ = this;
  return bytes;
}

void PagedBlock::Release(size_t first_page, size_t end_page) {
  const std::lock_guard lock(mutex_);
  size_t first_free = first_page;
  for (size_t page = first_page; page <= end_page; ++page) {
    if (page < end_page && --holders_[page] == 0) continue;
    std::byte* const start = memory_ + first_free * page_bytes_;
    const size_t size = (page - first_free) * page_bytes_;
    if (size > 0 && !BudgetScope::Current()->pool().Adopt(start, size)) DiscardPages(start, size);
    first_free = page + 1;
  }
}

}  // namespace strop
