#include "schema/support/memory_budget.h"

#include <utility>

#include "absl/strings/str_cat.h"

#include "schema/os/process.h"
#include "schema/support/page_pool.h"

namespace strop {
namespace {

// Any machine has this much, so a small model starts without asking the system.
constexpr uint64_t kSurelyUsableBytes = 16 << 20;

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

}  // namespace

MemoryBudget::MemoryBudget(uint64_t limit) : limit_(limit), pool_(std::make_shared<PagePool>()) {}

uint64_t MemoryBudget::limit() const { return limit_ > 0 ? limit_ : UsableMemoryBytes(); }

bool MemoryBudget::Allows(uint64_t bytes) const {
  return (limit_ == 0 && bytes <= kSurelyUsableBytes) || bytes <= limit();
}

std::string MemoryBudget::DescribeLimit() const {
  return absl::StrCat("the memory limit of ", DescribeBytes(limit()),
                      limit_ > 0 ? "" : ", which is all that this process may use");
}

void MemoryBudget::Charge(uint64_t bytes) {
  uint64_t held = held_;
  do {
    if (!Allows(bytes) || !Allows(held + bytes)) {
      throw PastMemoryLimit(absl::StrCat("out of memory: ", DescribeBytes(bytes), " beside the ",
                                         DescribeBytes(held), " in use would pass ",
                                         DescribeLimit()));
    }
  } while (!held_.compare_exchange_weak(held, held + bytes));
}

void MemoryBudget::Refund(uint64_t bytes) { held_ -= bytes; }

BudgetScope::BudgetScope(const std::shared_ptr<MemoryBudget>& budget)
    : outer_(std::exchange(current_budget, &budget)) {}

BudgetScope::~BudgetScope() { current_budget = outer_; }

const std::shared_ptr<MemoryBudget>& BudgetScope::Current() {
  static const auto& shared = *new std::shared_ptr(std::make_shared<MemoryBudget>());
  return current_budget != nullptr ? *current_budget : shared;
}

std::string DescribeBytes(uint64_t bytes) {
  for (const auto& [shift, unit] : {std::pair(30, " GiB"), {20, " MiB"}, {10, " KiB"}}) {
    const uint64_t whole = bytes >> shift;
    if (whole > 0) return absl::StrCat(whole, ".", (bytes - (whole << shift)) * 10 >> shift, unit);
  }
  return absl::StrCat(bytes, " bytes");
}

}  // namespace strop
