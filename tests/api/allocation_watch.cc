#include "tests/api/allocation_watch.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace strop {
namespace {

thread_local AllocationWatch* current_watch = nullptr;

}  // namespace

AllocationWatch::AllocationWatch(int first_failure, int last_failure)
    : first_failure_(first_failure), last_failure_(last_failure) {
  current_watch = this;
}

AllocationWatch::~AllocationWatch() { current_watch = nullptr; }

bool AllocationWatch::Allows() {
  if (current_watch == nullptr) return true;
  const int number = current_watch->count_++;
  return number < current_watch->first_failure_ || number > current_watch->last_failure_;
}

}  // namespace strop

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  return strop::AllocationWatch::Allows() ? std::malloc(std::max<size_t>(size, 1)) : nullptr;
}
void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
