#include <limits>

#include "schema/ops/attention.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

class AttentionSampler {
 public:
  explicit AttentionSampler(Random& random) : random_(random) {}

  Sample Draw() {
    // A few queries are cut along the keys, and many span several panels and blocks.
    queries_ = random_.Pick<int64_t>({1, 1, 2, 7, 33, 100});
    keys_ = random_.Pick<int64_t>({1, 3, 16, 41, 150, queries_ <= 2 ? 700 : 70});
    batch_ = random_.Sizes(random_.Int(0, queries_ < 100 ? 2 : 1), 1, 3);
    AddOperands();
    AddMasks();
    AddPlaces();
    StoreInOtherOrders();
    return sample_;
  }

 private:
  static constexpr float kHidden = -std::numeric_limits<float>::infinity();
  static constexpr float kLowest = std::numeric_limits<float>::lowest();

  Dims Batched(int64_t rows, int64_t columns, bool broadcasts = true) {
    Dims dims(batch_.begin() + (broadcasts ? random_.Int(0, std::ssize(batch_)) : 0), batch_.end());
    for (int64_t& size : dims) size = broadcasts && random_.Chance(0.3) ? 1 : size;
    dims.insert(dims.end(), {rows, columns});
    return dims;
  }

  void Set(int input, const Tensor& tensor) {
    sample_.inputs.resize(std::max<size_t>(sample_.inputs.size(), input + 1));
    sample_.inputs[input] = tensor;
  }

  void AddOperands() {
    const auto depth = random_.Pick<int64_t>({1, 4, 19, queries_ <= 7 ? 64 : 8});
    const auto value_depth = random_.Pick<int64_t>({1, 5, 16, queries_ <= 7 ? 70 : 9});
    const bool grouped = !batch_.empty() && random_.Chance(0.4);
    const int64_t whole = random_.Int(0, 2);
    Set(1, random_.Uniform(Batched(keys_, depth, !grouped && whole != 1)));
    Set(2, random_.Uniform(Batched(keys_, value_depth, !grouped && whole != 2)));
    if (grouped) batch_.back() *= random_.Int(1, 4);
    Set(0, random_.Uniform(Batched(queries_, depth, !grouped && whole != 0)));
    sample_.attrs = {{"scale", random_.Pick<float>({1, 0.25, -1.5})},
                     {"grouped", grouped},
                     {"clears_nan", random_.Chance()},
                     {"clears_hidden", random_.Chance()}};
    if (random_.Chance(0.3)) sample_.attrs.Set("query_scale", 0.5F);
    if (random_.Chance(0.2)) sample_.attrs.Set("softcap", 1.5F);
    if (random_.Chance(0.2)) {
      Set(kAttentionSinksInput,
          random_.Uniform(batch_.empty() ? Dims() : Dims{batch_.back()}, -3, 3));
    }
    // Which queries these reach depends on the keys that are left out.
    for (int i = 0; i < kAttentionMaskInput; ++i) {
      Tensor& x = *sample_.inputs[i];
      if (!random_.Chance(0.1)) continue;
      x.mutable_data<float>()[random_.Int(0, x.count() - 1)] =
          random_.Pick<float>({std::numeric_limits<float>::quiet_NaN(), kHidden});
    }
  }

  void AddMasks() {
    const auto dims = [&](int64_t columns) {
      return Batched(random_.Chance() ? queries_ : 1, columns);
    };
    if (random_.Chance(0.6)) {
      Tensor mask = random_.Uniform(dims(random_.Chance(0.8) ? keys_ : 1), -2, 2);
      // Padding hides whole blocks.
      const int64_t padding = random_.Chance() ? random_.Int(0, keys_) : keys_;
      const double share = padding < keys_ ? 0 : 0.3;
      for (int64_t i = 0; i < mask.count(); ++i) {
        if (i % mask.dims().back() >= padding || random_.Chance(share)) {
          mask.mutable_data<float>()[i] = random_.Pick<float>({kLowest, kHidden});
        }
      }
      Set(kAttentionMaskInput, mask);
    }
    const auto sometimes = [&](int input, int64_t columns, DataType type) {
      if (random_.Chance(0.2)) Set(input, random_.Uniform(dims(columns), 0, 1, type));
    };
    sometimes(kAttentionSecondMaskInput, keys_, DataType::kF32);
    sometimes(kAttentionKeepsInput, random_.Chance(0.8) ? keys_ : 1, DataType::kBool);
    sometimes(kAttentionAttendsInput, 1, DataType::kBool);
  }

  void AddPlaces() {
    if (random_.Chance()) {
      sample_.attrs.Set("causal", 1);
      if (random_.Chance(0.6)) {
        sample_.attrs.Set(random_.Chance() ? "causal_fill" : "causal_bias",
                          random_.Pick<float>({-1, -1, -1e9, kHidden}));
      }
    }
    if (random_.Chance(0.25)) sample_.attrs.Set("window", random_.Int(1, keys_));
    const auto per_entry = [&](int input, int64_t least) {
      if (!random_.Chance(0.4)) return;
      const Dims entries(batch_.begin(), batch_.end() - (batch_.empty() ? 0 : 1));
      Set(input, random_.Uniform(entries, static_cast<double>(least), static_cast<double>(keys_),
                                 random_.Pick<DataType>({DataType::kI32, DataType::kI64})));
    };
    per_entry(kAttentionKeyCountsInput, 0);
    per_entry(kAttentionFirstPlacesInput, -2);
  }

  void StoreInOtherOrders() {
    int64_t interleaved = !batch_.empty() && random_.Chance() ? 1 << kInterleavedOutputBit : 0;
    int64_t transposed = 0;
    for (int i = 0; i < kAttentionMaskInput; ++i) {
      Dims dims = sample_.inputs[i]->dims();
      const size_t rank = dims.size();
      if (rank >= 3 && random_.Chance()) {
        std::swap(dims[rank - 3], dims[rank - 2]);
        interleaved |= 1 << i;
      } else if (i > 0 && random_.Chance(0.3)) {
        std::swap(dims[rank - 2], dims[rank - 1]);
        transposed |= 1 << i;
      }
      Set(i, sample_.inputs[i]->Reshaped(dims));
    }
    sample_.attrs.Set("interleaved", interleaved);
    sample_.attrs.Set("transposed", transposed);
    if (!random_.Chance(0.1)) return;
    sample_.attrs.Set("stacked", 1);
    for (const int i : {1, 2}) {
      Dims dims = sample_.inputs[i]->dims();
      dims.insert(dims.begin(), 2);
      Set(i, random_.Uniform(dims));
    }
  }

  Random& random_;
  Sample sample_;
  int64_t queries_ = 0;
  int64_t keys_ = 0;
  Dims batch_;
};

Sample RotarySample(Random& random) {
  const auto pairs = random.Pick<int64_t>({1, 3, 8, 21, 32});
  const bool per_element = random.Chance();
  const int64_t columns = per_element ? 2 * pairs : pairs;
  Dims x = random.Sizes(random.Int(0, 3), 1, 5);
  Dims rows(x.begin() + random.Int(0, std::ssize(x)), x.end());
  for (int64_t& size : rows) size = random.Chance(0.3) ? 1 : size;
  if (!x.empty() && random.Chance(0.2)) x.back() = 1;
  x.push_back(2 * pairs + random.Pick<int64_t>({0, 0, 5}));
  const bool looks_up = random.Chance();
  Dims table = looks_up ? Dims{7} : rows;
  table.push_back(columns);
  Sample sample{.inputs = {random.Uniform(x), random.Uniform(table), random.Uniform(table)},
                .attrs = {{"interleaved", random.Chance()}, {"per_element", per_element}}};
  if (looks_up) sample.inputs.emplace_back(random.Uniform(rows, 0, 6, DataType::kI64));
  return sample;
}

}  // namespace

void AddAttentionSamplers(Samplers& samplers) {
  samplers["Attention"] = [](Random& random) { return AttentionSampler(random).Draw(); };
  samplers["RotaryEmbedding"] = RotarySample;
}

}  // namespace strop
