#include "runtime/buffer.h"

#include <cstring>
#include <new>

#include "absl/cleanup/cleanup.h"

#include "schema/os/pages.h"
#include "schema/support/bytes.h"
#include "schema/support/memory_budget.h"
#include "schema/tensor/dims.h"

namespace strop {
namespace {

// Pages straight from the system take memory only once they are written, and none once they are
// freed. The heap promises neither, and a huge page would round each buffer up by megabytes.
std::shared_ptr<std::byte> AllocateLazily(size_t size) {
  constexpr size_t kSmallestPagedBytes = 16 << 10;
  if (size < kSmallestPagedBytes) return AllocateAligned(size);
  const std::shared_ptr<MemoryBudget>& budget = BudgetScope::Current();
  budget->Charge(size);
  absl::Cleanup refund = [&] { budget->Refund(size); };
  const size_t mapped = AlignUp(size, PageBytes());
  std::byte* pages = AllocatePages(mapped);
  std::move(refund).Cancel();
  AvoidHugePages(pages, mapped);
  return {pages, [budget, size, mapped](std::byte* start) {
            FreePages(start, mapped);
            budget->Refund(size);
          }};
}

// Room that is never used must not bring the model near its memory limit.
bool IsAffordable(uint64_t bytes) {
  const MemoryBudget& budget = *BudgetScope::Current();
  return bytes <= kMaxTensorBytes && budget.Allows(2 * (budget.held() + bytes));
}

}  // namespace

std::byte* Buffer::Reallocate(size_t size, size_t keep, Growth growth) {
  if (growth == Growth::kDoubling) {
    const uint64_t doubled = uint64_t{2} * capacity_;
    if (size < doubled && IsAffordable(doubled)) size = doubled;
  } else if (growth == Growth::kAppending) {
    // Without any room to spare, each append would copy everything.
    const MemoryBudget& budget = *BudgetScope::Current();
    const size_t little = size + size / 32;
    size = IsAffordable(uint64_t{2} * size)        ? 2 * size
           : budget.Allows(budget.held() + little) ? little
                                                   : size;
  }
  if (keep == 0) *this = {};  // Free first, to lower peak memory.
  std::shared_ptr<std::byte> larger =
      growth == Growth::kAppending ? AllocateLazily(size) : AllocateAligned(size);
  // What is filled at once wastes nothing as huge pages.
  if (growth == Growth::kAppending && keep >= kHugePageBytes) {
    PreferHugePages(larger.get(), keep / kHugePageBytes * kHugePageBytes);
  }
  if (keep > 0) std::memcpy(larger.get(), data(), keep);
  memory_ = std::move(larger);
  capacity_ = size;
  return data();
}

}  // namespace strop
