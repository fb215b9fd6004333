#include "schema/tensor/shape_memory.h"

#include <cstdint>
#include <new>
#include <utility>

namespace strop {
namespace {

thread_local ShapeScratch* current_scratch = nullptr;

}  // namespace

ShapeScratch::ShapeScratch() : outer_(std::exchange(current_scratch, this)) {}

ShapeScratch::~ShapeScratch() { current_scratch = outer_; }

void* ShapeScratch::Allocate(size_t size) {
  ShapeScratch* scratch = current_scratch;
  if (scratch == nullptr || size >= scratch->memory_.size() - scratch->used_) {
    return operator new(size);
  }
  const size_t words = (size + sizeof(int64_t) - 1) / sizeof(int64_t);
  return &scratch->memory_[std::exchange(scratch->used_, scratch->used_ + words * sizeof(int64_t))];
}

void ShapeScratch::Free(void* memory) {
  const ShapeScratch* scratch = current_scratch;
  if (scratch == nullptr ||
      reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(scratch->memory_.data()) >=
          scratch->memory_.size()) {
    operator delete(memory);
  }
}

}  // namespace strop
