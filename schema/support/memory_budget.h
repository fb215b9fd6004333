// Linux grants nearly any allocation and later kills the process that uses it, so Strop counts the
// memory of tensors itself, and refuses in time.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace strop {

class PastMemoryLimit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What one model and its sessions hold together. Thread-safe.
class MemoryBudget {
 public:
  // 0 stands for all the memory that the process may use.
  explicit MemoryBudget(uint64_t limit = 0) : limit_(limit) {}
  // A sub-budget that charges `whole` and has its limit. It tells how much one owner, such as a
  // plan, holds.
  explicit MemoryBudget(std::shared_ptr<MemoryBudget> whole)
      : limit_(whole->limit_), whole_(std::move(whole)) {}

  // Null unless this is a sub-budget.
  const std::shared_ptr<MemoryBudget>& whole() const { return whole_; }
  bool is_part() const { return whole_ != nullptr; }
  uint64_t held() const { return held_; }

  bool Allows(uint64_t bytes) const;
  // "the memory limit of 512.0 MiB".
  std::string DescribeLimit() const;

  // Throws PastMemoryLimit.
  void Charge(uint64_t bytes);
  void Refund(uint64_t bytes);

 private:
  uint64_t limit() const;

  uint64_t limit_;
  std::shared_ptr<MemoryBudget> whole_;
  std::atomic<uint64_t> held_ = 0;
};

// While it lives, AllocateAligned charges this thread's memory to `budget`, which must outlive it.
class BudgetScope {
 public:
  explicit BudgetScope(const std::shared_ptr<MemoryBudget>& budget);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

  // Outside any scope, one that the whole process shares.
  static const std::shared_ptr<MemoryBudget>& Current();
  // The budget that Current() is a part of, or else Current() itself.
  static const std::shared_ptr<MemoryBudget>& Whole();

 private:
  const std::shared_ptr<MemoryBudget>* outer_;
};

// "1.5 GiB", "12.0 MiB" or "300 bytes".
std::string DescribeBytes(uint64_t bytes);

}  // namespace strop
