// Operators that rescale each element by statistics of its neighbours, or by stored ones.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct SoftmaxParams {
  int64_t axis = -1;

  void Describe(Fields& fields) { fields.Add("axis", axis); }
};

struct LpNormParams {
  int64_t axis = -1;
  int64_t p = 2;

  void Describe(Fields& fields) {
    fields.Add("axis", axis);
    fields.Add("p", p);
  }
};

// For batch and instance normalization, and a part of group normalization.
struct ChannelNormParams {
  float epsilon = 1e-5F;

  void Describe(Fields& fields) { fields.Add("epsilon", epsilon); }
};

struct GroupNormParams {
  ChannelNormParams norm;
  int64_t num_groups = 1;
  // Has no effect.
  int64_t stash_type = static_cast<int64_t>(DataType::kF32);

  void Describe(Fields& fields) {
    fields.Include(norm);
    fields.Require("num_groups", num_groups);
    fields.Add("stash_type", stash_type);
  }
};

struct LayerNormParams {
  // This axis and all later ones are normalized together.
  int64_t axis = -1;
  float epsilon = 1e-5F;
  // The number of the element type of the mean and the inverse deviation, where those are outputs.
  int64_t stash_type = static_cast<int64_t>(DataType::kF32);

  void Describe(Fields& fields) {
    fields.Add("axis", axis);
    fields.Add("epsilon", epsilon);
    fields.Add("stash_type", stash_type);
  }
};

struct LrnParams {
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;
  int64_t size = 1;

  void Describe(Fields& fields) {
    fields.Add("alpha", alpha);
    fields.Add("beta", beta);
    fields.Add("bias", bias);
    fields.Require("size", size);
  }
};

namespace op {
inline constexpr Op<SoftmaxParams> kSoftmax("Softmax");
inline constexpr Op<SoftmaxParams> kLogSoftmax("LogSoftmax");
inline constexpr Op<SoftmaxParams> kHardmax("Hardmax");
inline constexpr Op<LpNormParams> kLpNormalization("LpNormalization", OnnxSince{1});
// The inference form: x, scale, bias, mean, variance.
inline constexpr Op<ChannelNormParams> kBatchNormalization("BatchNormalization");
inline constexpr Op<ChannelNormParams> kInstanceNormalization("InstanceNormalization",
                                                              OnnxSince{1});
inline constexpr Op<GroupNormParams> kGroupNormalization("GroupNormalization");
inline constexpr Op<LayerNormParams> kLayerNormalization("LayerNormalization");
inline constexpr Op<LayerNormParams> kRMSNormalization("RMSNormalization", OnnxSince{1});
inline constexpr Op<LrnParams> kLRN("LRN", OnnxSince{1});
}  // namespace op

}  // namespace strop
