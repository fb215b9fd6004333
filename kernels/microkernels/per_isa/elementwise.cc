// Activations and arithmetic on floats.
#include "kernels/microkernels/per_isa/activations.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

template <typename Function>
HWY_INLINE void MapFloats(const float* x, float* y, int64_t count, const Function& function) {
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    StoreFirst(function(LoadFirst(kFloats, x + i, lanes)), y + i, lanes);
  });
}

// Not inlined, so that the library holds one copy of each activation's loop.
HWY_NOINLINE HWY_FLATTEN void ActivateInto(const ActivationArgs& activation,
                                           const char* const* inputs, char* const* outputs,
                                           int64_t row_count, int64_t columns) {
  WithActivation(activation, [&](const auto& function) {
    for (int64_t r = 0; r < row_count; ++r) {
      MapFloats(reinterpret_cast<const float*>(inputs[r]), reinterpret_cast<float*>(outputs[r]),
                columns, function);
    }
  });
}

void ActivateRun(const ActivationArgs& activation, const float* x, float* y, int64_t count) {
  const auto* input = reinterpret_cast<const char*>(x);
  auto* output = reinterpret_cast<char*>(y);
  ActivateInto(activation, &input, &output, 1, count);
}

HWY_FLATTEN void ComputeRun(Arithmetic op, FloatRun a, FloatRun b, float* y, int64_t count) {
  const auto map = [&](const auto& function) {
    ForEachVector(count, [&](int64_t i, int64_t lanes) {
      StoreFirst(function(Read(a, i, lanes), Read(b, i, lanes)), y + i, lanes);
    });
  };
  switch (op) {
    case Arithmetic::kAdd:
      return map([](Floats p, Floats q) { return p + q; });
    case Arithmetic::kSub:
      return map([](Floats p, Floats q) { return p - q; });
    case Arithmetic::kMul:
      return map([](Floats p, Floats q) { return p * q; });
    case Arithmetic::kDiv:
      return map([](Floats p, Floats q) { return Divide(p, q); });
    case Arithmetic::kMin:
      return map([](Floats p, Floats q) { return hn::IfThenElse(hn::IsNaN(q), q, AtMost(p, q)); });
    case Arithmetic::kMax:
      return map([](Floats p, Floats q) { return hn::IfThenElse(hn::IsNaN(q), q, AtLeast(p, q)); });
    case Arithmetic::kPRelu:
      return map([](Floats p, Floats q) { return hn::IfThenElse(p < Splat(0), p * q, p); });
    case Arithmetic::kNeg:
      return map([](Floats p, Floats) { return hn::Neg(p); });
    case Arithmetic::kAbs:
      return map([](Floats p, Floats) { return hn::Abs(p); });
    case Arithmetic::kSqrt:
      return map([](Floats p, Floats) { return SquareRoot(p); });
    case Arithmetic::kReciprocal:
      return map([](Floats p, Floats) { return Divide(Splat(1), p); });
    case Arithmetic::kExp:
      return map([](Floats p, Floats) { return Exponential(p); });
  }
}

void InterleaveFloats(const float* x, int64_t planes, int64_t plane_step, float* y, int64_t count) {
  int64_t i = 0;
  for (; planes == 3 && i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved3(Load(x + i), Load(x + plane_step + i), Load(x + 2 * plane_step + i),
                          kFloats, y + 3 * i);
  }
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t j = i; j < count; ++j) y[j * planes + plane] = x[plane * plane_step + j];
  }
}

}  // namespace

void ActivateRows(const ActivationArgs& activation, char* const* rows, int64_t row_count,
                  int64_t columns) {
  ActivateInto(activation, rows, rows, row_count, columns);
}

void AddElementwise(MicrokernelTable& ukernels) {
  ukernels.activate = ActivateRun;
  ukernels.activate_rows = ActivateRows;
  ukernels.arithmetic = ComputeRun;
  ukernels.interleave_floats = InterleaveFloats;
}

}  // namespace strop::simd::STROP_SIMD_ISA
