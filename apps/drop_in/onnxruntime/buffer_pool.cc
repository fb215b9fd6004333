#include "apps/drop_in/onnxruntime/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <utility>

#include "apps/drop_in/onnxruntime/memory.h"

namespace strop::ort {
namespace {

struct PooledBuffer {
  Allocation<void> data;
  size_t capacity = 0;
};

// Up to a quarter more, so that an output which grows from run to run seldom needs a new buffer.
size_t CapacityFor(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 4, 1);
  return std::max(bytes, (bytes + step - 1) / step * step);
}

}  // namespace

struct BufferPool::State {
  std::mutex mutex;
  // The latest first. A list, so that a buffer can come back without allocating.
  std::list<PooledBuffer> idle;
};

BufferPool::BufferPool() : state_(std::make_shared<State>()) {}

std::shared_ptr<void> BufferPool::Take(size_t bytes) {
  struct Lease {
    std::weak_ptr<State> pool;
    std::list<PooledBuffer> buffer;

    ~Lease() {
      if (const std::shared_ptr<State> state = pool.lock()) {
        const std::lock_guard lock(state->mutex);
        state->idle.splice(state->idle.begin(), buffer);
      }
    }
  };
  const auto lease = std::make_shared<Lease>();
  lease->pool = state_;
  const auto suits = [&](const PooledBuffer& buffer) {
    return buffer.capacity >= bytes && buffer.capacity / 2 <= bytes;
  };
  {
    const std::lock_guard lock(state_->mutex);
    std::list<PooledBuffer>& idle = state_->idle;
    if (const auto found = std::ranges::find_if(idle, suits); found != idle.end()) {
      lease->buffer.splice(lease->buffer.begin(), idle, found);
    } else {
      // The new buffer takes the place of the oldest ones.
      const size_t capacity = CapacityFor(bytes);
      for (size_t freed = 0; freed < capacity && !idle.empty(); idle.pop_back()) {
        freed += idle.back().capacity;
      }
      lease->buffer.push_back({AllocateBytes(DefaultAllocator(), capacity), capacity});
    }
  }
  return {lease, lease->buffer.front().data.get()};
}

}  // namespace strop::ort
