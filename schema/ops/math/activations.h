// The operators that networks use as activations.
#pragma once

#include <optional>

#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"

namespace strop {

struct LeakyReluParams {
  float alpha = 0.01F;

  void Describe(Fields& fields) { fields.Add("alpha", alpha); }
};

// For the activations whose one parameter is 1 by default.
struct AlphaParams {
  float alpha = 1;

  void Describe(Fields& fields) { fields.Add("alpha", alpha); }
};

struct HardSigmoidParams {
  float alpha = 0.2F;
  float beta = 0.5F;

  void Describe(Fields& fields) {
    fields.Add("alpha", alpha);
    fields.Add("beta", beta);
  }
};

struct GeluParams {
  enum class Approximation : uint8_t { kNone, kTanh };

  Approximation approximate = Approximation::kNone;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kApproximationNames[] = {"none", "tanh"};
    fields.OneOf("approximate", approximate, kApproximationNames);
  }
};

struct SeluParams {
  float alpha = 1.67326319F;
  float gamma = 1.05070102F;

  void Describe(Fields& fields) {
    fields.Add("alpha", alpha);
    fields.Add("gamma", gamma);
  }
};

struct ShrinkParams {
  float bias = 0;
  float lambd = 0.5F;

  void Describe(Fields& fields) {
    fields.Add("bias", bias);
    fields.Add("lambd", lambd);
  }
};

namespace op {
inline constexpr Op<AlphaParams> kCelu("Celu", OnnxSince{1});
inline constexpr Op<> kClip("Clip");
inline constexpr Op<AlphaParams> kElu("Elu", OnnxSince{1});
inline constexpr Op<GeluParams> kGelu("Gelu", OnnxSince{1});
inline constexpr Op<HardSigmoidParams> kHardSigmoid("HardSigmoid", OnnxSince{1});
inline constexpr Op<> kHardSwish("HardSwish", OnnxSince{1});
inline constexpr Op<LeakyReluParams> kLeakyRelu("LeakyRelu", OnnxSince{1});
inline constexpr Op<> kMish("Mish", OnnxSince{1});
inline constexpr Op<> kPRelu("PRelu", OnnxSince{7});
inline constexpr Op<> kRelu("Relu", OnnxSince{1});
inline constexpr Op<SeluParams> kSelu("Selu", OnnxSince{6});
inline constexpr Op<ShrinkParams> kShrink("Shrink", OnnxSince{1});
inline constexpr Op<> kSigmoid("Sigmoid", OnnxSince{1});
inline constexpr Op<> kSoftplus("Softplus", OnnxSince{1});
inline constexpr Op<> kSoftsign("Softsign", OnnxSince{1});
inline constexpr Op<AlphaParams> kSwish("Swish");
inline constexpr Op<> kTanh("Tanh", OnnxSince{1});
inline constexpr Op<AlphaParams> kThresholdedRelu("ThresholdedRelu", OnnxSince{1});
}  // namespace op

// What an operator with one input computes on floats, if that is an Activation. Never allocates.
std::optional<Activation> UnaryActivation(OpId op, const Params& params);

}  // namespace strop
