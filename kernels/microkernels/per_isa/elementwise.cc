// Activations and arithmetic on floats.
#include "kernels/microkernels/per_isa/activations.h"
#include "kernels/microkernels/per_isa/groups.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Not inlined, so that the library holds one copy of each activation's loop.
HWY_NOINLINE HWY_FLATTEN void ActivateInto(const ActivationArgs& activation,
                                           const char* const* inputs, char* const* outputs,
                                           intptr_t row_count, intptr_t columns) {
  const intptr_t grouped = InGroups(columns);
  WithActivation(activation, [&](const auto& function) {
    for (intptr_t r = 0; grouped > 0 && r < row_count; ++r) {
      MapGroups(reinterpret_cast<float*>(outputs[r]), grouped, function,
                reinterpret_cast<const float*>(inputs[r]));
    }
    for (intptr_t r = 0; grouped < columns && r < row_count; ++r) {
      const float* x = reinterpret_cast<const float*>(inputs[r]) + grouped;
      float* y = reinterpret_cast<float*>(outputs[r]) + grouped;
      ForEachVector(columns - grouped, [&](int64_t i, int64_t lanes) {
        StoreFirst(function(LoadFirst(kFloats, x + i, lanes)), y + i, lanes);
      });
    }
  });
}

HWY_NOINLINE HWY_FLATTEN void ApplySlopes(const ActivationArgs& activation, char* const* rows,
                                          intptr_t row_count, intptr_t columns) {
  const intptr_t period = activation.period;
  const float* const slopes = activation.slopes;
  for (intptr_t start = 0; start < columns; start += period) {
    const intptr_t count = Least(period, columns - start);
    const intptr_t grouped = InGroups(count);
    for (intptr_t r = 0; r < row_count; ++r) {
      float* y = reinterpret_cast<float*>(rows[r]) + start;
      MapGroups(
          y, grouped, [](Floats x, Floats by) { return ScaleNegatives(x, by); },
          static_cast<const float*>(y), slopes);
      ForEachVector(count - grouped, [&](intptr_t offset, intptr_t lanes) {
        const intptr_t i = grouped + offset;
        StoreFirst(ScaleNegatives(LoadFirst(kFloats, y + i, lanes), Load(slopes + i)), y + i,
                   lanes);
      });
    }
  }
}

void ActivateRun(const ActivationArgs& activation, const float* x, float* y, int64_t count) {
  const auto* input = reinterpret_cast<const char*>(x);
  auto* output = reinterpret_cast<char*>(y);
  ActivateInto(activation, &input, &output, 1, count);
}

// Does the whole groups at the start of the runs, and returns their length.
template <bool kReadsB, typename Function>
HWY_INLINE int64_t ComputeGroups(const Function& function, FloatRun a, FloatRun b, float* y,
                                 int64_t count) {
  const int64_t grouped = InGroups(count);
  if (grouped == 0) return 0;
  if (a.step != 0 && (!kReadsB || b.step == 0)) {
    MapGroups(y, grouped, function, a.data, Splat(kReadsB ? *b.data : 0));
  } else if (!kReadsB || b.step == 0) {
    return 0;
  } else if (a.step != 0) {
    MapGroups(y, grouped, function, a.data, b.data);
  } else {
    MapGroups(y, grouped, function, Splat(*a.data), b.data);
  }
  return grouped;
}

HWY_FLATTEN void ComputeRun(Arithmetic op, FloatRun a, FloatRun b, float* y, int64_t count) {
  const auto map_from = [&](int64_t start, const auto& function) {
    ForEachVector(count - start, [&](int64_t offset, int64_t lanes) {
      const int64_t i = start + offset;
      StoreFirst(function(Read(a, i, lanes), Read(b, i, lanes)), y + i, lanes);
    });
  };
  const auto binary = [&](const auto& function) {
    map_from(ComputeGroups</*kReadsB=*/true>(function, a, b, y, count), function);
  };
  const auto unary = [&](const auto& of_one) {
    const auto function = [&](Floats p, Floats) { return of_one(p); };
    map_from(ComputeGroups</*kReadsB=*/false>(function, a, b, y, count), function);
  };
  switch (op) {
    case Arithmetic::kAdd:
      return binary([](Floats p, Floats q) { return p + q; });
    case Arithmetic::kSub:
      return binary([](Floats p, Floats q) { return p - q; });
    case Arithmetic::kMul:
      return binary([](Floats p, Floats q) { return p * q; });
    case Arithmetic::kDiv:
      return binary([](Floats p, Floats q) { return Divide(p, q); });
    case Arithmetic::kMin:
      return binary([](Floats p, Floats q) { return Smaller(p, q); });
    case Arithmetic::kMax:
      return binary([](Floats p, Floats q) { return Larger(p, q); });
    case Arithmetic::kPRelu:
      return binary([](Floats p, Floats q) { return ScaleNegatives(p, q); });
    case Arithmetic::kNeg:
      return unary([](Floats p) { return hn::Neg(p); });
    case Arithmetic::kAbs:
      return unary([](Floats p) { return hn::Abs(p); });
    case Arithmetic::kSqrt:
      return unary([](Floats p) { return SquareRoot(p); });
    case Arithmetic::kReciprocal:
      return unary([](Floats p) { return Divide(Splat(1), p); });
    case Arithmetic::kExp:
      return unary([](Floats p) { return Exponential(p); });
  }
}

void InterleaveFloats(const float* x, int64_t planes, int64_t plane_step, float* y, int64_t count) {
  intptr_t i = 0;
  for (; planes == 3 && i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved3(Load(x + i), Load(x + plane_step + i), Load(x + 2 * plane_step + i),
                          kFloats, y + 3 * i);
  }
  for (; HWY_ARCH_ARM && planes == 4 && i + kLanes <= count; i += kLanes) {
    hn::StoreInterleaved4(Load(x + i), Load(x + plane_step + i), Load(x + 2 * plane_step + i),
                          Load(x + 3 * plane_step + i), kFloats, y + 4 * i);
  }
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (intptr_t j = i; j < count; ++j) y[j * planes + plane] = x[plane * plane_step + j];
  }
}

}  // namespace

void ActivateRows(const ActivationArgs& activation, char* const* rows, int64_t row_count,
                  int64_t columns) {
  // Adjacent rows go as one. A masked load would wait for the masked store of the row before.
  if (kHasMasks && columns % kLanes != 0) {
    int64_t adjacent = 1;
    while (adjacent < row_count && rows[adjacent] == rows[adjacent - 1] + 4 * columns) ++adjacent;
    if (adjacent == row_count) {
      columns *= row_count;
      row_count = 1;
    }
  }
  if (activation.kind == ActivationKind::kPRelu)
    return ApplySlopes(activation, rows, row_count, columns);
  ActivateInto(activation, rows, rows, row_count, columns);
}

void AddArithmetic(MicrokernelTable& ukernels) { ukernels.arithmetic = ComputeRun; }

void AddActivationsAndStaging(MicrokernelTable& ukernels) {
  ukernels.activate = ActivateRun;
  ukernels.interleave_floats = InterleaveFloats;
}

}  // namespace strop::simd::STROP_SIMD_ISA
