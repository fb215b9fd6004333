// The epilogue that Conv, ConvTranspose, Gemm and MatMul share:
//
//   y = activation(convolution or GEMM + bias + residual)
//
// The bias is input 2, the residual (shaped like y) input 3, and the activation a part of
// their parameters.
#pragma once

#include <array>

#include "schema/graph/params.h"

namespace strop {

inline constexpr int kWeightsInput = 1;
inline constexpr int kBiasInput = 2;
inline constexpr int kResidualInput = 3;

struct Activation {
  enum class Kind : uint8_t {
    kNone,
    kRelu,
    kClip,         // To alpha..beta.
    kLeakyRelu,    // Slope alpha.
    kElu,          // Scale alpha.
    kHardSigmoid,  // Clamps alpha * x + beta to 0..1.
    kHardSwish,
    kSigmoid,
    kTanh,
    kSilu,
    kGelu,
    kGeluTanh,
  };

  // In the order of Kind.
  static constexpr std::array<absl::string_view, 12> kNames = {
      "",          "Relu",    "Clip", "LeakyRelu", "Elu",  "HardSigmoid",
      "HardSwish", "Sigmoid", "Tanh", "Silu",      "Gelu", "GeluTanh"};

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;
  // Only in a convolution, in place of a `kind`: it is a PRelu, by the ChannelSlopes beside it.
  bool has_slopes = false;

  void Describe(Fields& fields) {
    fields.OneOf("activation", kind, kNames);
    fields.Add("activation_alpha", alpha);
    fields.Add("activation_beta", beta);
  }

  explicit operator bool() const { return kind != Kind::kNone || has_slopes; }
  // The definition of `kind`, which kernels are tested against. NaN passes through.
  double Apply(double x) const;
};

}  // namespace strop
