#include "schema/support/bytes.h"

#include <cstring>
#include <new>

#include "schema/os/pages.h"
#include "schema/support/memory_budget.h"
#include "schema/support/page_pool.h"
#include "schema/support/paged_block.h"

namespace strop {
namespace {

// AddressSanitizer knows the bounds of a block only if the heap has made exactly that.
#if defined(__SANITIZE_ADDRESS__)
constexpr bool kHasExactBlocks = true;
#elif defined(__has_feature)
constexpr bool kHasExactBlocks = __has_feature(address_sanitizer);
#else
constexpr bool kHasExactBlocks = false;
#endif

// Memory that goes back to where it came from, and to its budget.
struct AlignedBlock {
  enum class Origin : uint8_t { kHeap, kAlignedHeap, kPool };

  AlignedBlock(std::shared_ptr<MemoryBudget> its_budget, uint64_t bytes)
      : budget(std::move(its_budget)), size(bytes) {
    budget->Charge(size);
  }
  ~AlignedBlock() {
    if (memory == nullptr || origin == Origin::kHeap) {
      ::operator delete(memory);
    } else if (origin == Origin::kAlignedHeap) {
      ::operator delete(memory, alignment());
    } else {
      budget->pool().Free(static_cast<std::byte*>(memory), size);
    }
    budget->Refund(size);
  }
  AlignedBlock(const AlignedBlock&) = delete;
  AlignedBlock& operator=(const AlignedBlock&) = delete;

  std::align_val_t alignment() const {
    return std::align_val_t{size >= kHugePageBytes ? kHugePageBytes : kAlignment};
  }

  // Returns the aligned start.
  std::byte* Allocate() {
    // Graphs have thousands of scalars and short lists, and aligned allocation is slow in glibc.
    constexpr uint64_t kLargestPaddedBlock = 512;
    if (!kHasExactBlocks && size <= kLargestPaddedBlock) {
      memory = ::operator new(size + kAlignment);
      return static_cast<std::byte*>(memory) + -reinterpret_cast<uintptr_t>(memory) % kAlignment;
    }
    origin = Origin::kPool;
    if (!kHasExactBlocks) memory = budget->pool().Allocate(size);
    if (memory != nullptr) return static_cast<std::byte*>(memory);
    origin = Origin::kAlignedHeap;
    if (size <= uint64_t{PTRDIFF_MAX}) memory = ::operator new(size, alignment(), std::nothrow);
    if (memory == nullptr) throw std::bad_alloc();
    PreferHugePages(memory, size / kHugePageBytes * kHugePageBytes);
    return static_cast<std::byte*>(memory);
  }

  std::shared_ptr<MemoryBudget> budget;
  uint64_t size;
  void* memory = nullptr;
  Origin origin = Origin::kHeap;
};

}  // namespace

std::shared_ptr<std::byte> AllocateAligned(uint64_t size) {
  auto block = std::make_shared<AlignedBlock>(BudgetScope::Current(), size);
  std::byte* start = block->Allocate();
  return {std::move(block), start};
}

Bytes Bytes::CopyOf(const void* data, size_t size) {
  std::shared_ptr<std::byte> copy = AllocateAligned(size);
  if (size > 0) std::memcpy(copy.get(), data, size);
  return {std::move(copy), size};
}

Bytes Bytes::Borrow(const void* data, size_t size) {
  return {{std::shared_ptr<void>(), static_cast<const std::byte*>(data)}, size};
}

Bytes Bytes::OnHeap(size_t size, absl::FunctionRef<void(std::byte*)> fill) {
  std::shared_ptr<std::byte> block(
      static_cast<std::byte*>(::operator new (size, std::align_val_t{kAlignment})),
      [](std::byte* memory) { ::operator delete (memory, std::align_val_t{kAlignment}); });
  fill(block.get());
  return {std::move(block), size};
}

Bytes Bytes::Paged(size_t size, absl::FunctionRef<void(std::byte*)> fill) {
  // Below this, the system calls cost more time than the pages are worth.
  constexpr size_t kSmallestPagedBytes = 128 << 10;
  return size >= kSmallestPagedBytes ? PagedBlock::Filled(size, fill) : OnHeap(size, fill);
}

Bytes Bytes::PagedCopyOf(const void* data, size_t size) {
  return Paged(size, [&](std::byte* copy) {
    PrepareToWrite(copy, size);
    std::memcpy(copy, data, size);
  });
}

Bytes Bytes::SliceAt(const void* start, size_t size) const {
  const auto* first = static_cast<const std::byte*>(start);
  return block_ != nullptr ? block_->Hold(first, size) : Bytes({data_, first}, size);
}

}  // namespace strop
