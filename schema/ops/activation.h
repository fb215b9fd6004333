// The epilogue that Conv, ConvTranspose, Gemm and MatMul share:
//
//   y = activation(product + bias + residual)
//
// The bias is input 2, the residual (shaped like y) input 3, and the activation three attributes.
#pragma once

#include <vector>

#include "schema/graph/attributes.h"

namespace strop {

struct AttributeDef;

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

  Kind kind = Kind::kNone;
  float alpha = 0;
  float beta = 0;

  static std::vector<AttributeDef> AttributeDefs();
  static Activation From(const Attributes& attrs);
  void StoreIn(Attributes& attrs) const;

  explicit operator bool() const { return kind != Kind::kNone; }
  // The definition, which kernels are tested against. NaN passes through.
  double Apply(double x) const;
};

}  // namespace strop
