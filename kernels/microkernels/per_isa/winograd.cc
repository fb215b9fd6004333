// Winograd's transforms. A filter of three taps is a polynomial product, evaluated at a few points:
// the weights' transform holds each point's powers over its Lagrange denominator, the input's the
// Lagrange numerators' coefficients, and the output's the points' powers again.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

HWY_INLINE Floats Plus(Floats sum, float factor, Floats x) {
  return hn::MulAdd(Splat(factor), x, sum);
}

// F(2, 3), with the interpolation points 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kOutputs = 2;
  static constexpr int kPoints = 4;

  static HWY_INLINE void Weights(const Floats* g, Floats* u) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * Splat(0.5F);
    u[2] = (g[0] + g[2] - g[1]) * Splat(0.5F);
    u[3] = g[2];
  }
  static HWY_INLINE void Input(const Floats* d, Floats* v) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }
  static HWY_INLINE void Output(const Floats* m, Floats* y) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

// F(4, 3), with the interpolation points 0, a, -a, b, -b and infinity. An a and b on either side of
// 1 give about a quarter of the rounding error of the usual 1 and 2, and floats hold the powers of
// these two exactly.
struct FourOutputs {
  static constexpr int kOutputs = 4;
  static constexpr int kPoints = 6;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE void Weights(const Floats* g, Floats* u) {
    const Floats scale_a = Splat(1 / (2 * kAA * (kAA - kBB)));
    const Floats scale_b = Splat(1 / (2 * kBB * (kBB - kAA)));
    u[0] = g[0] * Splat(1 / (kAA * kBB));
    u[1] = Plus(Plus(g[0], kAA, g[2]), kA, g[1]) * scale_a;
    u[2] = Plus(Plus(g[0], kAA, g[2]), -kA, g[1]) * scale_a;
    u[3] = Plus(Plus(g[0], kBB, g[2]), kB, g[1]) * scale_b;
    u[4] = Plus(Plus(g[0], kBB, g[2]), -kB, g[1]) * scale_b;
    u[5] = g[2];
  }
  static HWY_INLINE void Input(const Floats* d, Floats* v) {
    const Floats even_a = Plus(d[4], -kBB, d[2]);
    const Floats odd_a = Plus(d[3], -kBB, d[1]);
    const Floats even_b = Plus(d[4], -kAA, d[2]);
    const Floats odd_b = Plus(d[3], -kAA, d[1]);
    v[0] = Plus(Plus(d[4], -kAA - kBB, d[2]), kAA * kBB, d[0]);
    v[1] = Plus(even_a, kA, odd_a);
    v[2] = Plus(even_a, -kA, odd_a);
    v[3] = Plus(even_b, kB, odd_b);
    v[4] = Plus(even_b, -kB, odd_b);
    v[5] = Plus(Plus(d[5], -kAA - kBB, d[3]), kAA * kBB, d[1]);
  }
  static HWY_INLINE void Output(const Floats* m, Floats* y) {
    const Floats sum_a = m[1] + m[2];
    const Floats sum_b = m[3] + m[4];
    const Floats gap_a = m[1] - m[2];
    const Floats gap_b = m[3] - m[4];
    y[0] = m[0] + sum_a + sum_b;
    y[1] = Plus(gap_a * Splat(kA), kB, gap_b);
    y[2] = Plus(sum_a * Splat(kAA), kBB, sum_b);
    y[3] = Plus(Plus(m[5], kAA * kA, gap_a), kBB * kB, gap_b);
  }
};

// Applies a transform along both axes of a square. read(i, j) is called in row-major order, and
// write(i, j, value) in column-major order.
template <int kFrom, int kTo, auto kTransform, typename Reader, typename Writer>
HWY_INLINE void TransformSquare(const Reader& read, const Writer& write) {
  Floats columns[kTo][kFrom];
  STROP_UNROLLED
  for (int i = 0; i < kFrom; ++i) {
    Floats from[kFrom];
    Floats to[kTo];
    STROP_UNROLLED
    for (int j = 0; j < kFrom; ++j) from[j] = read(i, j);
    kTransform(from, to);
    STROP_UNROLLED
    for (int j = 0; j < kTo; ++j) columns[j][i] = to[j];
  }
  STROP_UNROLLED
  for (int j = 0; j < kTo; ++j) {
    Floats to[kTo];
    kTransform(columns[j], to);
    STROP_UNROLLED
    for (int i = 0; i < kTo; ++i) write(i, j, to[i]);
  }
}

// The points are numbered in column-major order, so that the transforms walk through them in turn.
template <typename Form>
HWY_FLATTEN void TransformWeights(const float* taps, int64_t count, float* points,
                                  int64_t point_step) {
  for (int64_t at = 0; at < count; at += kLanes) {
    const float* point = points + at;
    TransformSquare<3, Form::kPoints, Form::Weights>(
        [&](int i, int j) { return Load(taps + (3 * i + j) * count + at); },
        [&](int, int, Floats value) {
          Store(value, const_cast<float*>(point));
          Advance(point, point_step);
        });
  }
}

// Also screens the tile cheaply. Every pixel contributes to one of the four corner points, so the
// sum of their squares reveals a pixel that is not finite or is above a few thousand. A tile of one
// constant cancels in the corners, so point (1, 1) is summed too.
template <typename Form>
HWY_FLATTEN bool TransformInput(const float* const* pixels, int64_t channels, float* points,
                                int64_t point_step) {
  Floats squares = Splat(0);
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = Least(next, channels - kLanes);
    const float* point = points + channel;
    TransformSquare<Form::kPoints, Form::kPoints, Form::Input>(
        [&](int i, int j) { return Load(pixels[i * Form::kPoints + j] + channel); },
        [&](int i, int j, Floats value) {
          constexpr int kLast = Form::kPoints - 1;
          if ((i % kLast == 0 && j % kLast == 0) || (i == 1 && j == 1)) {
            squares = hn::MulAdd(value, value, squares);
          }
          Store(value, const_cast<float*>(point));
          Advance(point, point_step);
        });
  }
  return hn::AllTrue(kFloats, squares < Splat(0x1p24F));
}

// The points are stored in column-major order and read here in row-major order, so the result comes
// out transposed: the writer takes (x, y).
template <typename Form>
HWY_FLATTEN void TransformOutput(const float* points, int64_t point_step, int64_t columns,
                                 int64_t height, int64_t width, RowSteps steps,
                                 const Epilogue& epilogue) {
  const Floats low = Splat(epilogue.floats.low);
  const Floats high = Splat(epilogue.floats.high);
  char* const output = epilogue.output;
  const char* const residual = epilogue.residual;
  ForEachVector(columns, [&](int64_t column, int64_t lanes) {
    const Floats bias = Load(static_cast<const float*>(epilogue.bias) + column);
    const float* point = points + column;
    TransformSquare<Form::kPoints, Form::kOutputs, Form::Output>(
        [&](int, int) {
          const Floats value = Load(point);
          Advance(point, point_step);
          return value;
        },
        [&](int x, int y, Floats value) {
          if (y >= height || x >= width) return;
          const int64_t at = y * steps.line_step + x * steps.step + 4 * column;
          value = value + bias;
          if (residual != nullptr) value = value + LoadFirst(kFloats, residual + at, lanes);
          StoreFirst(Clamp(value, low, high), output + at, lanes);
        });
  });
  if (epilogue.floats.activation.kind == ActivationKind::kNone) return;
  char* rows[Form::kOutputs * Form::kOutputs];
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      rows[y * width + x] = output + y * steps.line_step + x * steps.step;
    }
  }
  ActivateRows(epilogue.floats.activation, rows, height * width, columns);
}

HWY_NOINLINE Floats DotProduct(const float* a, const float* b, int64_t count) {
  Floats sums = Splat(0);
  ForEachVector(count, [&](int64_t i, int64_t lanes) {
    sums = hn::MulAdd(LoadFirst(kFloats, a + i, lanes), LoadFirst(kFloats, b + i, lanes), sums);
  });
  return hn::SumOfLanes(kFloats, sums);
}

void SumDirectly(const float* window, const float* filters, int64_t count, int64_t columns,
                 const Epilogue& epilogue) {
  // A NaN in the window makes every output NaN, so the dot products can be skipped. That matters
  // because one NaN soon fills the later layers of a network.
  const bool has_nan = !hn::AllFalse(kFloats, hn::IsNaN(DotProduct(window, window, count)));
  auto* output = reinterpret_cast<float*>(epilogue.output);
  const auto* residual = reinterpret_cast<const float*>(epilogue.residual);
  for (int64_t column = 0; column < columns; ++column) {
    Floats value =
        has_nan ? Splat(__builtin_nanf("")) : DotProduct(window, filters + column * count, count);
    value = value + Splat(static_cast<const float*>(epilogue.bias)[column]);
    if (residual != nullptr) value = value + Splat(residual[column]);
    output[column] =
        hn::GetLane(Clamp(value, Splat(epilogue.floats.low), Splat(epilogue.floats.high)));
  }
  if (epilogue.floats.activation.kind == ActivationKind::kNone) return;
  ActivateRows(epilogue.floats.activation, &epilogue.output, 1, columns);
}

template <typename Form>
constexpr WinogradMicrokernels kWinogradMicrokernels = {
    TransformWeights<Form>, TransformInput<Form>, TransformOutput<Form>, SumDirectly};

}  // namespace

void AddWinograd(MicrokernelTable& ukernels) {
  ukernels.winograd2 = kWinogradMicrokernels<TwoOutputs>;
  ukernels.winograd4 = kWinogradMicrokernels<FourOutputs>;
}

}  // namespace strop::simd::STROP_SIMD_ISA
