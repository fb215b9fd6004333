#include "schema/support/bytes.h"

#include <cstring>
#include <new>

#include "schema/os/pages.h"
#include "schema/support/memory_budget.h"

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

}  // namespace strop
