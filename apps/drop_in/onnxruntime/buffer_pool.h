#pragma once

#include <cstddef>
#include <memory>

namespace strop::ort {

// Memory for large outputs. malloc gives large blocks back to the system when they are freed, and
// faulting their pages in again costs several times more than writing them.
//
// It holds little more than the most that was ever in use at once. Any thread may use it.
class BufferPool {
 public:
  BufferPool();

  // The buffer comes back when its last copy goes. It may outlive the pool.
  std::shared_ptr<void> Take(size_t bytes);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace strop::ort
