// The transforms of F(4, 5), with the interpolation points 0, 1, -1, 2, -2, 1/2, -1/2 and infinity.
// winograd_forms.h says how transforms follow from their points.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

HWY_INLINE Floats PlusTimes(Floats sum, float factor, Floats x) {
  return factor == 1 ? sum + x : hn::MulAdd(Splat(factor), x, sum);
}

// The points p and -p. The other two pairs are those of q and r.
struct PointPair {
  constexpr PointPair(float p, float q, float r)
      : point(p),
        sum(q * q + r * r),
        product(q * q * r * r),
        scale(1 / (2 * p * p * (p * p - q * q) * (p * p - r * r))) {}

  float point;
  // Of the other pairs' squares.
  float sum;
  float product;
  // One over the Lagrange denominator.
  float scale;
};
constexpr PointPair kPointPairs[] = {{1, 2, 0.5F}, {2, 1, 0.5F}, {0.5F, 1, 2}};

HWY_FLATTEN void TransformTaps(const float* const* given_taps, intptr_t count,
                               float* const* given_points) {
  // Copies, which the stores cannot change.
  const float* taps[LineTiles::kTaps];
  float* points[LineTiles::kPoints];
  STROP_UNROLLED
  for (int i = 0; i < LineTiles::kTaps; ++i) taps[i] = given_taps[i];
  STROP_UNROLLED
  for (int i = 0; i < LineTiles::kPoints; ++i) points[i] = given_points[i];
  for (intptr_t at = 0; at < count; at += kLanes) {
    Floats g[LineTiles::kTaps];
    STROP_UNROLLED
    for (int i = 0; i < LineTiles::kTaps; ++i) {
      g[i] = taps[i] != nullptr ? Load(taps[i] + at) : Splat(0);
    }
    if (points[0] != nullptr) Store(g[0], points[0] + at);
    if (points[7] != nullptr) Store(g[4], points[7] + at);
    STROP_UNROLLED
    for (int i = 0; i < 3; ++i) {
      const PointPair& pair = kPointPairs[i];
      const float square = pair.point * pair.point;
      const Floats even =
          PlusTimes(g[0], square, PlusTimes(g[2], square, g[4])) * Splat(pair.scale);
      const Floats odd = PlusTimes(g[1], square, g[3]);
      const Floats factor = Splat(pair.point * pair.scale);
      Store(hn::MulAdd(factor, odd, even), points[2 * i + 1] + at);
      Store(hn::NegMulAdd(factor, odd, even), points[2 * i + 2] + at);
    }
  }
}

// Walks along the tiles of a line.
struct LineCursor {
  explicit LineCursor(const LineTiles& tiles)
      : phase(tiles.first % tiles.dilation),
        output(LineTiles::kOutputs * (tiles.first - phase) + phase) {}

  HWY_INLINE void Step(intptr_t dilation) {
    ++output;
    if (++phase < dilation) return;
    phase = 0;
    output += (LineTiles::kOutputs - 1) * dilation;
  }

  intptr_t phase;
  // The tile's first.
  intptr_t output;
};

HWY_INLINE void TransformPixels(const Floats* d, Floats* v) {
  // The sum of the three pairs' squares, and also that of their products by twos.
  constexpr float kSquares = 5.25F;
  v[0] = PlusTimes(d[0] - d[6], kSquares, d[4] - d[2]);
  v[7] = PlusTimes(d[7] - d[1], kSquares, d[3] - d[5]);
  STROP_UNROLLED
  for (int i = 0; i < 3; ++i) {
    const PointPair& pair = kPointPairs[i];
    const Floats even = PlusTimes(PlusTimes(d[6], pair.product, d[2]), -pair.sum, d[4]);
    const Floats odd = PlusTimes(PlusTimes(d[5], pair.product, d[1]), -pair.sum, d[3]);
    v[2 * i + 1] = PlusTimes(even, pair.point, odd);
    v[2 * i + 2] = hn::NegMulAdd(Splat(pair.point), odd, even);
  }
}

HWY_FLATTEN bool TransformLineInput(const LineTiles& given_tiles, const LineInput& given_input) {
  const LineTiles tiles = given_tiles;
  const LineInput input = given_input;
  const intptr_t pixel_step = 4 * input.channels;
  LineCursor cursor(tiles);
  for (intptr_t tile = 0; tile < tiles.count; ++tile, cursor.Step(tiles.dilation)) {
    const char* pixels[LineTiles::kPoints];
    STROP_UNROLLED
    for (int i = 0; i < LineTiles::kPoints; ++i) {
      const intptr_t x = cursor.output - input.pad + i * tiles.dilation;
      const bool is_inside = static_cast<uintptr_t>(x) < static_cast<uintptr_t>(input.length);
      pixels[i] = is_inside ? input.pixels + x * pixel_step : input.zeros;
    }
    Floats squares = Splat(0);
    for (intptr_t next = 0; next < pixel_step; next += kVectorBytes) {
      const intptr_t at = next < pixel_step - kVectorBytes ? next : pixel_step - kVectorBytes;
      Floats d[LineTiles::kPoints];
      Floats v[LineTiles::kPoints];
      STROP_UNROLLED
      for (int i = 0; i < LineTiles::kPoints; ++i) v[i] = d[i] = Load(pixels[i] + at);
      if (HWY_LIKELY(!tiles.is_direct)) TransformPixels(d, v);
      const char* point = tiles.points + tile * tiles.tile_step + at;
      const auto store = [&](int i) { Store(v[i], const_cast<char*>(point)); };
      // Every pixel is in one of the three points that are squared, or in both of this pair.
      Floats own = hn::MulAdd(v[1], v[1], v[2] * v[2]);
      if (tiles.has_first_point) {
        own = hn::MulAdd(v[0], v[0], own);
        store(0);
      }
      STROP_UNROLLED
      for (int i = 1; i < 7; ++i) {
        Advance(point, tiles.point_step);
        store(i);
      }
      if (tiles.has_last_point) {
        own = hn::MulAdd(v[7], v[7], own);
        Advance(point, tiles.point_step);
        store(7);
      }
      squares = squares + own;
    }
    if (!hn::AllTrue(kFloats, squares < Splat(0x1p24F)) && !tiles.is_direct) return false;
  }
  return true;
}

// One vector of a tile's four outputs.
HWY_INLINE void TransformSums(const LineTiles& tiles, const char* point, Floats* y) {
  const char* const first = point;
  Floats m[LineTiles::kPoints];
  STROP_UNROLLED
  for (int i = 1; i < 7; ++i) {
    Advance(point, tiles.point_step);
    m[i] = Load(point);
  }
  if (HWY_UNLIKELY(tiles.is_direct)) {
    STROP_UNROLLED
    for (int i = 0; i < LineTiles::kOutputs; ++i) y[i] = m[i + 1];
    return;
  }
  const Floats sums[] = {m[1] + m[2], m[3] + m[4], m[5] + m[6]};
  const Floats gaps[] = {m[1] - m[2], m[3] - m[4], m[5] - m[6]};
  y[0] = sums[0] + sums[1] + sums[2];
  y[1] = PlusTimes(PlusTimes(gaps[0], 2, gaps[1]), 0.5F, gaps[2]);
  y[2] = PlusTimes(PlusTimes(sums[0], 4, sums[1]), 0.25F, sums[2]);
  y[3] = PlusTimes(PlusTimes(gaps[0], 8, gaps[1]), 0.125F, gaps[2]);
  if (tiles.has_first_point) y[0] = y[0] + Load(first);
  if (tiles.has_last_point) y[3] = y[3] + Load(point + tiles.point_step);
}

HWY_FLATTEN void TransformLineOutput(const LineTiles& given_tiles, intptr_t length,
                                     intptr_t columns, intptr_t pixel_step,
                                     const Epilogue& given_epilogue) {
  constexpr intptr_t kRowsAtOnce = 64;
  const LineTiles tiles = given_tiles;
  const Epilogue epilogue = given_epilogue;
  const auto* bias = static_cast<const float*>(epilogue.bias);
  const Floats low = Splat(epilogue.floats.low);
  const Floats high = Splat(epilogue.floats.high);
  const intptr_t step = tiles.dilation * pixel_step;
  char* rows[kRowsAtOnce];
  intptr_t row_count = 0;
  LineCursor cursor(tiles);
  for (intptr_t tile = 0; tile < tiles.count; ++tile, cursor.Step(tiles.dilation)) {
    intptr_t outputs = LineTiles::kOutputs;
    while (cursor.output + (outputs - 1) * tiles.dilation >= length) --outputs;
    const char* points = tiles.points + tile * tiles.tile_step;
    const intptr_t start = cursor.output * pixel_step;
    ForEachVector(columns, [&](int64_t column, int64_t lanes) {
      Floats y[LineTiles::kOutputs];
      TransformSums(tiles, points + 4 * column, y);
      const Floats shift = bias != nullptr ? LoadFirst(kFloats, bias + column, lanes) : Splat(0);
      intptr_t at = start + 4 * column;
      STROP_UNROLLED
      for (int i = 0; i < LineTiles::kOutputs; ++i, at += step) {
        if (i > 0 && HWY_UNLIKELY(i >= outputs)) break;
        Floats value = y[i] + shift;
        if (epilogue.residual != nullptr) {
          value = value + LoadFirst(kFloats, epilogue.residual + at, lanes);
        }
        StoreFirst(Clamp(value, low, high), epilogue.output + at, lanes);
      }
    });
    if (epilogue.floats.activation.kind == ActivationKind::kNone) continue;
    for (intptr_t i = 0; i < outputs; ++i) rows[row_count++] = epilogue.output + start + i * step;
    if (row_count + LineTiles::kOutputs <= kRowsAtOnce && tile + 1 < tiles.count) continue;
    ActivateRows(given_epilogue.floats.activation, rows, row_count, columns);
    row_count = 0;
  }
}

}  // namespace

void AddWinograd1d(MicrokernelTable& ukernels) {
  ukernels.winograd_1d = {TransformTaps, TransformLineInput, TransformLineOutput};
}

}  // namespace strop::simd::STROP_SIMD_ISA
