// Activations and arithmetic on halves. NaN passes through.
#include "kernels/microkernels/per_isa/arm/gemm_rows.h"
#include "kernels/microkernels/per_isa/half/half.h"

namespace strop::simd::neon_fp16 {
namespace {

HWY_INLINE Halves ClampHalves(Halves x, Halves low, Halves high) {
  return vminq_f16(vmaxq_f16(x, low), high);
}

HWY_INLINE Halves ScaleNegatives(Halves x, Halves slope) {
  return vbslq_f16(vcltzq_f16(x), vmulq_f16(x, slope), x);
}

// Within two units in the last place. It is Sigmoid's method, with e^-|x| held 2^10 times too
// large, so that it is normal wherever the result is not 0.
HWY_INLINE Halves SigmoidOfHalves(Halves x) {
  constexpr float kScale = 1024;
  // Here n is -25, whose power of two comes out as 0.
  constexpr float kVanishing = 17.3F;
  // Halves from 1024 on are whole. Adding this leaves the exponent of kScale * 2^n in the low bits.
  constexpr float kShift = 1536 + 15 + 10;
  constexpr float kLn2High = 355.0F / 512;
  constexpr auto kLn2Low = static_cast<float>(0.6931471805599453 - 355.0 / 512);
  // e^-t = 2^n * e^-r = 2^n * (1 - shortfall)
  const Halves t = vminq_f16(vabsq_f16(x), SplatHalf(kVanishing));
  const Halves shifted = vfmsq_f16(SplatHalf(kShift), t, SplatHalf(1.44269504F));
  const Halves n = vsubq_f16(shifted, SplatHalf(kShift));
  const Halves r = vfmaq_f16(vfmaq_f16(t, n, SplatHalf(kLn2High)), n, SplatHalf(kLn2Low));
  const Halves power = vreinterpretq_f16_u16(vshlq_n_u16(vreinterpretq_u16_f16(shifted), 10));
  const Halves shortfall =
      vfmsq_f16(r, vmulq_f16(r, r), vfmsq_f16(SplatHalf(0.504F), r, SplatHalf(0.1675F)));
  const Halves e = vfmsq_f16(power, power, shortfall);
  return vdivq_f16(vbslq_f16(vcgtzq_f16(x), SplatHalf(kScale), e), vaddq_f16(e, SplatHalf(kScale)));
}

// For the activations that subtract nearly equal numbers. It runs the float loop on short pieces.
HWY_NOINLINE void ActivateAsFloats(const ActivationArgs& activation, const char* const* inputs,
                                   char* const* outputs, int64_t row_count, int64_t columns) {
  constexpr int64_t kPiece = 256;
  float floats[kPiece];
  char* const piece = reinterpret_cast<char*>(floats);
  // Short rows share a piece, so that the loop sets up its constants seldom.
  const int64_t width = Least((columns + kHalfLanes - 1) / kHalfLanes * kHalfLanes, kPiece);
  for (int64_t first = 0; first < row_count; first += kPiece / width) {
    const int64_t end = Least(first + kPiece / width, row_count);
    for (int64_t start = 0; start < columns; start += width) {
      const int64_t count = Least(width, columns - start);
      float* place = floats;
      for (int64_t r = first; r < end; ++r) {
        for (int64_t i = 0; i < count; i += kHalfLanes, place += kHalfLanes) {
          const Halves x = LoadHalves(inputs[r] + 2 * (start + i), count - i);
          Store(LowFloats(x), place);
          Store(HighFloats(x), place + kLanes);
        }
      }
      neon::ActivateRows(activation, &piece, 1, place - floats);
      place = floats;
      for (int64_t r = first; r < end; ++r) {
        for (int64_t i = 0; i < count; i += kHalfLanes, place += kHalfLanes) {
          StoreHalves(RoundToHalves(Load(place), Load(place + kLanes)),
                      outputs[r] + 2 * (start + i), count - i);
        }
      }
    }
  }
}

// Not inlined, so that the library holds one copy of each activation's loop.
HWY_NOINLINE HWY_FLATTEN void ActivateHalvesInto(const ActivationArgs& activation,
                                                 const char* const* inputs, char* const* outputs,
                                                 int64_t row_count, int64_t columns) {
  const auto map = [&](const auto& function) {
    for (int64_t r = 0; r < row_count; ++r) {
      const auto* x = reinterpret_cast<const uint16_t*>(inputs[r]);
      auto* y = reinterpret_cast<uint16_t*>(outputs[r]);
      int64_t left = columns;
      for (; left >= kHalfGroupLanes;
           left -= kHalfGroupLanes, x += kHalfGroupLanes, y += kHalfGroupLanes) {
        MapHalfGroup(y, function, x);
      }
      for (; left > 0; left -= kHalfLanes, x += kHalfLanes, y += kHalfLanes) {
        StoreHalves(function(LoadHalves(x, left)), y, left);
      }
    }
  };
  const Halves alpha = SplatHalf(activation.alpha);
  const Halves beta = SplatHalf(activation.beta);
  const Halves zero = SplatHalf(0);
  const Halves one = SplatHalf(1);
  switch (activation.kind) {
    case ActivationKind::kNone:
      return map([](Halves x) { return x; });
    case ActivationKind::kRelu:
      return map([=](Halves x) { return vmaxq_f16(x, zero); });
    case ActivationKind::kClip:
      return map([=](Halves x) { return ClampHalves(x, alpha, beta); });
    case ActivationKind::kLeakyRelu:
      return map([=](Halves x) { return ScaleNegatives(x, alpha); });
    case ActivationKind::kHardSigmoid:
      return map([=](Halves x) { return ClampHalves(vfmaq_f16(beta, x, alpha), zero, one); });
    case ActivationKind::kHardSwish:
      // Adding first keeps the zero at -3 exact, and a sixth that is rounded up reaches 1 at 3.
      return map([=](Halves x) {
        const Halves ramp = vmulq_f16(vaddq_f16(x, SplatHalf(3)), SplatHalf(0x1.558p-3F));
        return vmulq_f16(x, ClampHalves(ramp, zero, one));
      });
    case ActivationKind::kSigmoid:
      return map([](Halves x) { return SigmoidOfHalves(x); });
    case ActivationKind::kSilu:
      return map([](Halves x) { return vmulq_f16(x, SigmoidOfHalves(x)); });
    default:
      if (columns > 0) ActivateAsFloats(activation, inputs, outputs, row_count, columns);
  }
}

HWY_NOINLINE void ApplySlopesToHalves(const ActivationArgs& activation, char* const* rows,
                                      int64_t row_count, int64_t columns) {
  const int64_t period = activation.period;
  const float* const floats = activation.slopes;
  for (int64_t i = 0; i < Least(columns, period); i += kHalfLanes) {
    const Halves slopes = RoundToHalves(Load(floats + i), Load(floats + i + kLanes));
    for (int64_t r = 0; r < row_count; ++r) {
      char* const row = rows[r];
      for (int64_t at = i; at < columns; at += period) {
        const int64_t lanes = Least(period - i, columns - at);
        StoreHalves(ScaleNegatives(LoadHalves(row + 2 * at, lanes), slopes), row + 2 * at, lanes);
      }
    }
  }
}

void ActivateHalfRun(const ActivationArgs& activation, const uint16_t* x, uint16_t* y,
                     int64_t count) {
  const auto* input = reinterpret_cast<const char*>(x);
  auto* output = reinterpret_cast<char*>(y);
  ActivateHalvesInto(activation, &input, &output, 1, count);
}

HWY_FLATTEN void ComputeHalfRun(Arithmetic op, HalfRun a, HalfRun b, uint16_t* y, int64_t count) {
  // A broadcast value is read from a group of copies, so that one loop serves every case.
  uint16_t copies[2][kHalfGroupLanes];
  const auto spread = [](HalfRun& run, uint16_t* block) {
    if (run.step != 0) return;
    const Halves value = vreinterpretq_f16_u16(vld1q_dup_u16(run.data));
    STROP_UNROLLED
    for (int64_t i = 0; i < kHalfGroupLanes; i += kHalfLanes) StoreHalves(value, block + i);
    run.data = block;
  };
  spread(a, copies[0]);
  spread(b, copies[1]);
  const auto map = [&](const auto& function) {
    for (; count >= kHalfGroupLanes; count -= kHalfGroupLanes, y += kHalfGroupLanes) {
      MapHalfGroup(y, function, a.data, b.data);
      a.data += a.step * kHalfGroupLanes;
      b.data += b.step * kHalfGroupLanes;
    }
    for (int64_t i = 0; i < count; i += kHalfLanes) {
      const int64_t lanes = count - i;
      StoreHalves(function(LoadHalves(a.data + i, lanes), LoadHalves(b.data + i, lanes)), y + i,
                  lanes);
    }
  };
  switch (op) {
    case Arithmetic::kAdd:
      return map([](Halves p, Halves q) { return vaddq_f16(p, q); });
    case Arithmetic::kSub:
      return map([](Halves p, Halves q) { return vsubq_f16(p, q); });
    case Arithmetic::kMul:
      return map([](Halves p, Halves q) { return vmulq_f16(p, q); });
    case Arithmetic::kDiv:
      return map([](Halves p, Halves q) { return vdivq_f16(p, q); });
    case Arithmetic::kMin:
      return map([](Halves p, Halves q) { return vminq_f16(p, q); });
    case Arithmetic::kMax:
      return map([](Halves p, Halves q) { return vmaxq_f16(p, q); });
    case Arithmetic::kPRelu:
      return map([](Halves p, Halves q) { return ScaleNegatives(p, q); });
    case Arithmetic::kNeg:
      return map([](Halves p, Halves) { return vnegq_f16(p); });
    case Arithmetic::kAbs:
      return map([](Halves p, Halves) { return vabsq_f16(p); });
    default:
      __builtin_trap();
  }
}

}  // namespace

void ActivateHalfRows(const ActivationArgs& activation, char* const* rows, int64_t row_count,
                      int64_t columns) {
  if (activation.kind == ActivationKind::kPRelu)
    return ApplySlopesToHalves(activation, rows, row_count, columns);
  ActivateHalvesInto(activation, rows, rows, row_count, columns);
}

void AddHalfMicrokernels(HalfMicrokernels& ukernels) {
  ukernels.activate = ActivateHalfRun;
  ukernels.arithmetic = ComputeHalfRun;
  AddHalfWindows(ukernels);
}

}  // namespace strop::simd::neon_fp16
