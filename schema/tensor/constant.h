#pragma once

#include <functional>
#include <memory>

#include "schema/tensor/tensor.h"

namespace strop {

// A tensor known before the run: either its bytes, or a recipe that derives them from others.
//
// Recipes are why weights are held once. A weight that is widened from f16, transposed and scaled
// by a batch norm exists only while a kernel packs it; if another plan needs it, it is made again
// from the mapped file. Copies share their content, and all members are thread-safe.
class Constant {
 public:
  // Gets the sources, loaded and in order, and fills `result`. It cannot fail.
  using Recipe = std::function<void(absl::Span<const Tensor> sources, Tensor& result)>;

  // Not a constant.
  Constant() = default;
  Constant(Tensor tensor);  // NOLINT(google-explicit-constructor)

  // `dims` must have passed CheckDims. Small results are computed at once.
  static Constant Derived(DataType type, DimSpan dims, std::vector<Constant> sources,
                          Recipe recipe);

  // Little-endian elements in a model file, at any alignment. Checks `dims` and the byte count.
  static absl::StatusOr<Constant> FromFile(DataType type, DimSpan dims, Bytes bytes);

  explicit operator bool() const { return content_ != nullptr; }
  DataType type() const;
  const Dims& dims() const { return dims_; }
  int64_t count() const { return ElementCount(dims_); }

  // The elements. Derived ones live as long as some result of Load() does, so keep the Tensor,
  // not just its pointer.
  Tensor Load() const;

  // The same content; the element count must not change.
  Constant Reshaped(DimSpan dims) const;

  // Equal for constants that share their content, for as long as one of them lives.
  const void* identity() const { return content_.get(); }

 private:
  struct Content;
  std::shared_ptr<Content> content_;
  Dims dims_;
};

}  // namespace strop
