#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "schema/tensor/tensor.h"

namespace strop {

// A tensor known before the run: either its bytes, or a recipe that derives them from others.
//
// Recipes are why weights are held once. A weight that is widened from f16, transposed and scaled
// by a batch norm exists only while a kernel packs it; if another plan needs it, it is made again,
// from the file's bytes or from its packed form. Copies share their content, and all members are
// thread-safe.
class Constant {
 public:
  // Gets the sources, loaded and in order, and fills `result`. It cannot fail.
  using Recipe = std::function<void(absl::Span<const Tensor> sources, Tensor& result)>;

  // Not a constant.
  Constant() = default;
  Constant(Tensor tensor);  // NOLINT(google-explicit-constructor)

  // `dims` must have passed CheckDims. Small results are computed at once. Give `sample_factor` if
  // the result holds the first source's numbers in some order, each times about that factor.
  static Constant Derived(DataType type, DimSpan dims, std::vector<Constant> sources, Recipe recipe,
                          std::optional<double> sample_factor = std::nullopt);

  // Little-endian elements in a model file, at any alignment. Checks `dims` and the byte count.
  static absl::StatusOr<Constant> FromFile(DataType type, DimSpan dims, Bytes bytes);

  explicit operator bool() const { return content_ != nullptr; }
  DataType type() const;
  const Dims& dims() const { return dims_; }
  int64_t count() const { return ElementCount(dims_); }

  // The elements. Derived ones live as long as some result of Load() does, so keep the Tensor,
  // not just its pointer.
  Tensor Load() const;

  // A few dozen of the numbers, or of ones like them, where that spares running a recipe.
  std::vector<double> Sample() const;

  // These two release the content's bytes or sources, which frees them unless others hold them. The
  // elements stay the same, and only the first such call on a content counts.
  // After this one, `unpack`, which holds all that it needs, makes the elements.
  void ReplaceBy(Recipe unpack) const;
  // After this one, the elements are stored.
  void Materialize() const;

  // The same content; the element count must not change.
  Constant Reshaped(DimSpan dims) const;

  // Equal for constants that share their content, for as long as one of them lives.
  const void* identity() const { return content_.get(); }
  // Keeps the identity from being reused, without keeping the content.
  std::weak_ptr<const void> ReserveIdentity() const { return content_; }

 private:
  struct Content;
  std::shared_ptr<Content> content_;
  Dims dims_;
};

}  // namespace strop
