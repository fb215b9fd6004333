#include "schema/tensor/constant.h"

#include <algorithm>
#include <bit>
#include <mutex>

#include "schema/os/pages.h"

namespace strop {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used as files store them");

// Below this a recipe weighs about as much as its result.
constexpr size_t kSmallestDerivedBytes = 1024;
// Bounds the recursion and the repeated work of loading one constant.
constexpr int kMostRecipesPerLoad = 16;

}  // namespace

struct Constant::Content {
  DataType type = DataType::kF32;
  Bytes stored;

  std::vector<Constant> sources;
  Recipe recipe;
  Dims recipe_dims;
  int recipes_per_load = 0;

  std::mutex mutex;
  std::weak_ptr<const std::byte> loaded;
};

Constant::Constant(Tensor tensor) : content_(std::make_shared<Content>()), dims_(tensor.dims()) {
  content_->type = tensor.type();
  content_->stored = tensor.bytes();
}

Constant Constant::Derived(DataType type, DimSpan dims, std::vector<Constant> sources,
                           Recipe recipe) {
  Constant constant;
  constant.dims_.assign(dims.begin(), dims.end());
  constant.content_ = std::make_shared<Content>();
  Content& content = *constant.content_;
  content.type = type;
  content.recipe = std::move(recipe);
  content.recipe_dims = constant.dims_;
  content.recipes_per_load = 1;
  for (const Constant& source : sources) {
    content.recipes_per_load += source.content_->recipes_per_load;
  }
  content.sources = std::move(sources);

  const bool worth_deferring = constant.count() * SizeOf(type) >= kSmallestDerivedBytes &&
                               content.recipes_per_load <= kMostRecipesPerLoad;
  return worth_deferring ? constant : Constant(constant.Load());
}

absl::StatusOr<Constant> Constant::FromFile(DataType type, DimSpan dims, Bytes bytes) {
  STROP_RETURN_IF_ERROR(CheckDims(type, dims));
  const size_t size = ElementCount(dims) * SizeOf(type);
  if (bytes.size() != size) {
    return Invalid("a ", NameOf(type), " tensor of shape ", ToString(dims), " needs ", size,
                   " bytes, but the file has ", bytes.size());
  }
  if (reinterpret_cast<uintptr_t>(bytes.data()) % SizeOf(type) == 0) {
    return Constant(Tensor(type, dims, std::move(bytes)));
  }
  return Derived(type, dims, {}, [bytes](absl::Span<const Tensor>, Tensor& result) {
    std::memcpy(result.mutable_data(), bytes.data(), bytes.size());
  });
}

DataType Constant::type() const { return content_->type; }

Tensor Constant::Load() const {
  Content& content = *content_;
  if (!content.recipe) return {content.type, dims_, content.stored};

  const std::lock_guard lock(content.mutex);
  if (std::shared_ptr<const std::byte> bytes = content.loaded.lock()) {
    return {content.type, dims_, Bytes(std::move(bytes), count() * SizeOf(content.type))};
  }
  std::vector<Tensor> sources;
  sources.reserve(content.sources.size());
  for (const Constant& source : content.sources) sources.push_back(source.Load());
  Tensor result = Tensor::Allocate(content.type, content.recipe_dims);
  PrepareToWrite(result.mutable_data(), result.bytes().size());
  if (result.count() > 0) content.recipe(sources, result);
  content.loaded = result.bytes().shared();
  return result.Reshaped(dims_);
}

Constant Constant::Reshaped(DimSpan dims) const {
  Constant reshaped = *this;
  reshaped.dims_.assign(dims.begin(), dims.end());
  return reshaped;
}

}  // namespace strop
