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

class PagePool;

class PastMemoryLimit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What one model and its sessions hold together. Thread-safe.
class MemoryBudget {
 public:
  // 0 stands for all the memory that the process may use.
  explicit MemoryBudget(uint64_t limit = 0);

  uint64_t held() const { return held_; }

  bool Allows(uint64_t bytes) const;
  // "the memory limit of 512.0 MiB".
  std::string DescribeLimit() const;

  // Throws PastMemoryLimit.
  void Charge(uint64_t bytes);
  void Refund(uint64_t bytes);

  // Where AllocateAligned gets this budget's memory while a model starts.
  PagePool& pool() const { return *pool_; }

 private:
  uint64_t limit() const;

  uint64_t limit_;
  std::atomic<uint64_t> held_ = 0;
  std::shared_ptr<PagePool> pool_;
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

 private:
  const std::shared_ptr<MemoryBudget>* outer_;
};

// "1.5 GiB", "12.0 MiB" or "300 bytes".
std::string DescribeBytes(uint64_t bytes);

}  // namespace strop
