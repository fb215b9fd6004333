#pragma once

namespace strop {

// While one lives, this thread's calls to operator new are counted, and those from number
// `first_failure` to `last_failure` fail.
class AllocationWatch {
 public:
  explicit AllocationWatch(int first_failure = -1, int last_failure = -1);
  ~AllocationWatch();
  int count() const { return count_; }
  // False if the allocation must fail.
  static bool Allows();

 private:
  int first_failure_;
  int last_failure_;
  int count_ = 0;
};

}  // namespace strop
