#include "schema/support/bytes.h"

#include <cstring>
#include <new>

#include "schema/os/pages.h"
#include "schema/support/memory_budget.h"
#include "schema/support/paged_block.h"

namespace strop {

std::shared_ptr<std::byte> AllocateAligned(uint64_t size) {
  const std::shared_ptr<MemoryBudget>& budget = BudgetScope::Current();
  budget->Charge(size);
  const bool is_huge = size >= kHugePageBytes;
  const std::align_val_t alignment{is_huge ? kHugePageBytes : kAlignment};
  void* memory =
      size <= uint64_t{PTRDIFF_MAX} ? ::operator new(size, alignment, std::nothrow) : nullptr;
  if (memory == nullptr) {
    budget->Refund(size);
    throw std::bad_alloc();
  }
  if (is_huge) PreferHugePages(memory, size / kHugePageBytes * kHugePageBytes);
  return {static_cast<std::byte*>(memory), [budget, size, alignment](std::byte* block) {
            ::operator delete(block, alignment);
            budget->Refund(size);
          }};
}

Bytes Bytes::CopyOf(const void* data, size_t size) {
  std::shared_ptr<std::byte> copy = AllocateAligned(size);
  if (size > 0) std::memcpy(copy.get(), data, size);
  return {std::move(copy), size};
}

Bytes Bytes::Borrow(const void* data, size_t size) {
  return {{std::shared_ptr<void>(), static_cast<const std::byte*>(data)}, size};
}

Bytes Bytes::Paged(size_t size, absl::FunctionRef<void(std::byte*)> fill) {
  // Below this, the system calls cost more time than the pages are worth.
  constexpr size_t kSmallestPagedBytes = 128 << 10;
  if (size >= kSmallestPagedBytes) return PagedBlock::Filled(size, fill);
  std::shared_ptr<std::byte> block(
      static_cast<std::byte*>(::operator new (size, std::align_val_t{kAlignment})),
      [](std::byte* memory) { ::operator delete (memory, std::align_val_t{kAlignment}); });
  fill(block.get());
  return {std::move(block), size};
}

Bytes Bytes::PagedCopyOf(const void* data, size_t size) {
  return Paged(size, [&](std::byte* copy) { std::memcpy(copy, data, size); });
}

Bytes Bytes::SliceAt(const void* start, size_t size) const {
  const auto* first = static_cast<const std::byte*>(start);
  return block_ != nullptr ? block_->Hold(first, size) : Bytes({data_, first}, size);
}

}  // namespace strop
