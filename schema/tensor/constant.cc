#include "schema/tensor/constant.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "schema/support/memory_budget.h"
#include "schema/support/page_pool.h"

namespace strop {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are used as files store them");

// Below this size, a recipe takes about as much memory as its result.
constexpr size_t kSmallestDerivedBytes = 1024;
// Bounds the recursion and the repeated work of loading one constant.
constexpr int kMostRecipesPerLoad = 16;

constexpr size_t kSampleCount = 32;

// `bytes` may lie at any alignment.
std::vector<double> SampleOf(DataType type, const Bytes& bytes) {
  std::array<uint64_t, kSampleCount> aligned{};
  std::vector<double> sample(std::min(kSampleCount, bytes.size() / SizeOf(type)));
  if (!sample.empty()) std::memcpy(aligned.data(), bytes.data(), sample.size() * SizeOf(type));
  const ElementReader<double> reader(type, aligned.data());
  for (int64_t i = 0; i < std::ssize(sample); ++i) sample[i] = reader[i];
  return sample;
}

}  // namespace

struct Constant::Content {
  Content(DataType type, DimSpan dims) : type(type), dims(dims.begin(), dims.end()) {}

  DataType type;
  // As the recipe sees them.
  Dims dims;
  int recipes_per_load = 0;

  // Guards the rest.
  std::mutex mutex;
  // The elements, unless there is a recipe. Those in a file may be misaligned.
  Bytes stored;
  std::vector<Constant> sources;
  Recipe recipe;
  std::optional<double> sample_factor;
  std::weak_ptr<const std::byte> loaded;
  std::vector<double> sample;
  bool is_final = false;

  bool is_ready() const {
    return !recipe && reinterpret_cast<uintptr_t>(stored.data()) % SizeOf(type) == 0;
  }
};

Constant::Constant(Tensor tensor)
    : content_(std::make_shared<Content>(tensor.type(), tensor.dims())), dims_(tensor.dims()) {
  content_->stored = tensor.bytes();
}

Constant Constant::Derived(DataType type, DimSpan dims, std::vector<Constant> sources,
                           Recipe recipe, std::optional<double> sample_factor) {
  Constant constant;
  constant.dims_.assign(dims.begin(), dims.end());
  constant.content_ = std::make_shared<Content>(type, dims);
  Content& content = *constant.content_;
  content.recipe = std::move(recipe);
  content.sample_factor = sample_factor;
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
  Constant constant;
  constant.dims_.assign(dims.begin(), dims.end());
  constant.content_ = std::make_shared<Content>(type, dims);
  constant.content_->stored = std::move(bytes);
  if (size < kSmallestDerivedBytes && !constant.content_->is_ready()) constant.Materialize();
  return constant;
}

DataType Constant::type() const { return content_->type; }

Tensor Constant::Load() const {
  Content& content = *content_;
  const std::lock_guard lock(content.mutex);
  if (content.is_ready()) return {content.type, dims_, content.stored};
  if (std::shared_ptr<const std::byte> bytes = content.loaded.lock()) {
    return {content.type, dims_, Bytes(std::move(bytes), count() * SizeOf(content.type))};
  }
  std::vector<Tensor> sources;
  sources.reserve(content.sources.size());
  for (const Constant& source : content.sources) sources.push_back(source.Load());
  Tensor result = Tensor::Allocate(content.type, content.dims);
  BudgetScope::Current()->pool().Prepare(result.mutable_data<std::byte>(), result.bytes().size());
  if (result.count() > 0 && content.recipe) {
    content.recipe(sources, result);
  } else if (result.count() > 0) {
    std::memcpy(result.mutable_data(), content.stored.data(), content.stored.size());
  }
  content.loaded = result.bytes().shared();
  return result.Reshaped(dims_);
}

std::vector<double> Constant::Sample() const {
  Content& content = *content_;
  std::unique_lock lock(content.mutex);
  if (!content.sample.empty()) return content.sample;
  if (!content.recipe) return content.sample = SampleOf(content.type, content.stored);
  if (content.sample_factor) {
    content.sample = content.sources.front().Sample();
    for (double& number : content.sample) number *= *content.sample_factor;
    return content.sample;
  }
  lock.unlock();
  const Tensor elements = Load();
  lock.lock();
  return content.sample = SampleOf(content.type, elements.bytes());
}

void Constant::ReplaceBy(Recipe unpack) const {
  Content& content = *content_;
  const std::lock_guard lock(content.mutex);
  if (std::exchange(content.is_final, true)) return;
  // Keeps a weak reference, so that later plans share the bytes while any step reads them unpacked.
  if (content.is_ready()) content.loaded = content.stored.shared();
  content.stored = {};
  content.sources.clear();
  content.sample_factor.reset();
  content.recipe = std::move(unpack);
}

void Constant::Materialize() const {
  Content& content = *content_;
  const Tensor elements = Load();
  const std::lock_guard lock(content.mutex);
  if (content.is_ready() || std::exchange(content.is_final, true)) return;
  content.stored = elements.bytes();
  content.sources.clear();
  content.recipe = nullptr;
}

Constant Constant::Reshaped(DimSpan dims) const {
  Constant reshaped = *this;
  reshaped.dims_.assign(dims.begin(), dims.end());
  return reshaped;
}

}  // namespace strop
