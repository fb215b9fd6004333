// Depthwise convolution on floats, a vector of channels at a time. Where the channels are no whole
// number of vectors, the last one overlaps the one before.
#include "kernels/microkernels/per_isa/x86/column_cursor.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Adds a column of the input to the sums of each line. `place` is the column's in the window of
// their first pixel.
template <int kSide, int kStride, int kRows, int kLines, int kOpen>
HWY_INLINE void AddColumn(const char* const (&rows)[kRows], int64_t offset, int place,
                          const Floats* weights, Floats (&sums)[kLines][kOpen]) {
  Floats inputs[kRows];
  STROP_UNROLLED
  for (int row = 0; row < kSide; ++row) {
    STROP_UNROLLED
    for (int y = 0; y < kLines; ++y) {
      if (row >= kStride && y + 1 < kLines) continue;
      Floats& input = inputs[y * kStride + row];
      input = Load(rows[y * kStride + row] + offset);
#if HWY_ARCH_X86
      // Or else GCC loads it again for each product.
      asm("" : "+v"(input.raw));
#endif
    }
    STROP_UNROLLED
    for (int i = 0; i < kOpen * kLines; ++i) {
      const int y = i % kLines;
      const int tap = place - i / kLines * kStride;
      Floats& sum = sums[y][i / kLines];
      if (tap >= 0) sum = hn::MulAdd(inputs[y * kStride + row], weights[row * kSide + tap], sum);
    }
  }
}

struct Range {
  int64_t begin;
  int64_t end;
};

// Computes some bytes of some pixels, in kLines lines from `first_line` on. It takes kVectors at a
// time, with as many weights in registers as fit. A sum takes its taps in the same order for any
// kLines and kVectors.
template <int kSide, int kStride, int kLines, int kVectors>
HWY_NOINLINE HWY_FLATTEN void SlideOverFloats(const DepthwiseLine& line, int64_t first_line,
                                              Range pixels, Range bytes) {
  constexpr int kRows = (kLines - 1) * kStride + kSide;
  constexpr int kOpen = OpenSums(kSide, kStride);
  constexpr int64_t kBytes = kVectors * kVectorBytes;
  alignas(kBytes) static constexpr char kZeros[kBytes] = {};
  const WindowLine window = line.window;
  const int64_t pixel_bytes = 4 * window.channels;
  const int64_t line_step = line.line_step;
  const Floats low = Splat(line.epilogue.floats.low);
  const Floats high = Splat(line.epilogue.floats.high);
  char* const outputs = line.epilogue.output + first_line * line_step;
  const bool has_residual = line.epilogue.residual != nullptr;
  // Pixels that are a dilation apart share their columns.
  for (int64_t x = pixels.begin; x < Least(pixels.begin + window.dilation, pixels.end); ++x) {
    for (int64_t next = bytes.begin; next < bytes.end; next += kBytes) {
      const int64_t offset = Least(next, bytes.end - kBytes);
      Floats bias[kVectors];
      Floats weights[kVectors][kSide * kSide];
      // Of the next output pixel, and of those after it.
      Floats sums[kVectors][kLines][kOpen];
      STROP_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        bias[v] = Load(static_cast<const char*>(line.epilogue.bias) + offset + v * kVectorBytes);
        const char* packed = static_cast<const char*>(line.weights) + offset + v * kVectorBytes;
        STROP_UNROLLED
        for (int i = 0; i < kSide * kSide; ++i, Advance(packed, pixel_bytes)) {
          weights[v][i] = Load(packed);
        }
        STROP_UNROLLED
        for (int i = 0; i < kLines * kOpen; ++i) sums[v][i / kOpen][i % kOpen] = bias[v];
      }
      ColumnCursor<kRows> cursor(window, window.rows + first_line * kStride, kRows, pixel_bytes, x,
                                 offset, kZeros);
      const auto add_column = [&](int place) {
        if (cursor.is_inside()) {
          STROP_UNROLLED
          for (int v = 0; v < kVectors; ++v) {
            AddColumn<kSide, kStride>(cursor.inputs, v * kVectorBytes, place, weights[v], sums[v]);
          }
        }
        cursor.Next();
      };
      STROP_UNROLLED
      for (int place = 0; place < kSide - kStride; ++place) add_column(place);
      char* const end = outputs + pixels.end * pixel_bytes;
      for (char* output = outputs + x * pixel_bytes + offset; output < end;
           output += window.dilation * pixel_bytes) {
        STROP_UNROLLED
        for (int place = kSide - kStride; place < kSide; ++place) add_column(place);
        STROP_UNROLLED
        for (int i = 0; i < kLines * kVectors; ++i) {
          const int v = i % kVectors;
          Floats(&open)[kOpen] = sums[v][i / kVectors];
          char* const result = output + i / kVectors * line_step + v * kVectorBytes;
          if (HWY_UNLIKELY(has_residual)) {
            open[0] += Load(line.epilogue.residual + (result - line.epilogue.output));
          }
          Store(Clamp(open[0], low, high), result);
          STROP_UNROLLED
          for (int j = 0; j < kOpen; ++j) open[j] = j + 1 < kOpen ? open[j + 1] : bias[v];
        }
      }
    }
  }
}

// Takes kLines lines at a time, and then the rest together.
template <int kSide, int kStride, int kLines>
HWY_INLINE void SlideOverLines(const DepthwiseLine& line, int64_t first_line = 0) {
  // A pass that takes half of each cache line would fetch them all twice.
  constexpr int kVectors = kVectorBytes < 64 && kSide == 3 ? 2 : 1;
  const WindowLine& window = line.window;
  const int64_t pixel_bytes = 4 * window.channels;
  const int64_t whole = kVectors == 1 ? pixel_bytes : pixel_bytes & -(kVectors * kVectorBytes);
  // Pixels a multiple of 1 KB apart fall into four sets of the L1 cache or fewer, which a long pass
  // overflows.
  const bool is_cut = kSide == 3 && kStride == 1 && pixel_bytes * window.dilation % 1024 == 0;
  const int64_t piece = is_cut ? 8 * window.dilation : window.end - window.begin;
  for (; first_line + kLines <= line.lines; first_line += kLines) {
    for (int64_t begin = window.begin, end = 0; begin < window.end; begin = end) {
      end = window.end - begin <= piece + piece / 2 ? window.end : begin + piece;
      SlideOverFloats<kSide, kStride, kLines, kVectors>(line, first_line, {begin, end}, {0, whole});
      if (whole == pixel_bytes) continue;
      SlideOverFloats<kSide, kStride, kLines, 1>(line, first_line, {begin, end},
                                                 {whole, pixel_bytes});
    }
    if (line.epilogue.floats.activation.kind == ActivationKind::kNone) continue;
    char* results[kLines];
    for (int r = 0; r < kLines; ++r) {
      results[r] =
          line.epilogue.output + (first_line + r) * line.line_step + window.begin * pixel_bytes;
    }
    ActivateRows(line.epilogue.floats.activation, results, kLines,
                 (window.end - window.begin) * window.channels);
  }
  if constexpr (kLines > 1) SlideOverLines<kSide, kStride, kLines - 1>(line, first_line);
}

// Any other window takes a run of neighbouring pixels at a time: enough to hide the latency of two
// FMA units.
constexpr int kRunPixels = 8;

// Accumulates one input line into a run of output pixels, whose first tap is at column `first`.
// Unless `kChecked`, every tap lies within the line. A kTaps of 0 is the general form, for any
// kernel width, stride and dilation. The others have a stride and a dilation of 1, and load each
// input once.
template <int kTaps, bool kChecked, int kPixels>
HWY_INLINE void AddWindowRow(const WindowLine& window, const char* row, int64_t first,
                             const float* weights, Floats (&sums)[kPixels]) {
  const int64_t pixel_bytes = 4 * window.channels;
  const auto width = static_cast<uint64_t>(window.input_width);
  const auto read = [&](const char* data, int64_t column) {
    return !kChecked || static_cast<uint64_t>(column) < width ? Load(data) : Splat(0);
  };
  const char* data = row + first * pixel_bytes;
  if constexpr (kTaps == 0) {
    for (int64_t tap = 0; tap < window.kernel; ++tap) {
      const Floats weight = Load(weights + tap * window.channels);
      const char* at = data + tap * window.dilation * pixel_bytes;
      int64_t column = first + tap * window.dilation;
      STROP_UNROLLED
      for (int pixel = 0; pixel < kPixels; ++pixel, column += window.stride) {
        sums[pixel] = hn::MulAdd(read(at, column), weight, sums[pixel]);
        Advance(at, window.stride * pixel_bytes);
      }
    }
  } else {
    Floats taps[kTaps];
    STROP_UNROLLED
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = Load(weights + tap * window.channels);
    STROP_UNROLLED
    for (int i = 0; i < kPixels - 1 + kTaps; ++i) {
      const Floats x = read(data, first + i);
      Advance(data, pixel_bytes);
      STROP_UNROLLED
      for (int tap = 0; tap < kTaps; ++tap) {
        if (i >= tap && i - tap < kPixels) sums[i - tap] = hn::MulAdd(x, taps[tap], sums[i - tap]);
      }
    }
  }
}

template <int kTaps, bool kChecked, int kPixels>
HWY_NOINLINE HWY_FLATTEN void ConvolveRun(const DepthwiseLine& line, int64_t x, int64_t count) {
  const WindowLine window = line.window;
  const Epilogue epilogue = line.epilogue;
  const int64_t pixels = kChecked ? count : kPixels;
  const int64_t first = x * window.stride - window.pad;
  const Floats low = Splat(epilogue.floats.low);
  const Floats high = Splat(epilogue.floats.high);
  for (int64_t next = 0; next < window.channels; next += kLanes) {
    const int64_t channel = Least(next, window.channels - kLanes);
    Floats sums[kPixels];
    STROP_UNROLLED
    for (int i = 0; i < kPixels; ++i)
      sums[i] = Load(static_cast<const float*>(epilogue.bias) + channel);
    const float* weights = static_cast<const float*>(line.weights) + channel;
    for (int64_t r = 0; r < window.row_count; ++r, weights += window.kernel * window.channels) {
      if (window.rows[r] == nullptr) continue;
      AddWindowRow<kTaps, kChecked>(window, window.rows[r] + 4 * channel, first, weights, sums);
    }
    int64_t offset = 4 * (x * window.channels + channel);
    STROP_UNROLLED
    for (int i = 0; i < kPixels; ++i, offset += 4 * window.channels) {
      if (i >= pixels) break;
      if (epilogue.residual != nullptr) sums[i] += Load(epilogue.residual + offset);
      Store(Clamp(sums[i], low, high), epilogue.output + offset);
    }
  }
  if (epilogue.floats.activation.kind != ActivationKind::kNone) {
    char* run = epilogue.output + 4 * x * window.channels;
    ActivateRows(epilogue.floats.activation, &run, 1, pixels * window.channels);
  }
}

template <int kTaps>
void ConvolveInRuns(const DepthwiseLine& line) {
  const WindowLine& window = line.window;
  const int64_t reach = (kRunPixels - 1) * window.stride + (window.kernel - 1) * window.dilation;
  for (int64_t x = window.begin; x < window.end; x += kRunPixels) {
    const int64_t first = x * window.stride - window.pad;
    const int64_t count = Least(kRunPixels, window.end - x);
    if (count == 1) {
      ConvolveRun<0, true, 1>(line, x, count);
    } else if (count <= kRunPixels / 2) {
      ConvolveRun<kTaps, true, kRunPixels / 2>(line, x, count);
    } else if (count < kRunPixels || first < 0 || first + reach >= window.input_width) {
      ConvolveRun<kTaps, true, kRunPixels>(line, x, count);
    } else {
      ConvolveRun<kTaps, false, kRunPixels>(line, x, count);
    }
  }
}

}  // namespace

void DepthwiseF32(const DepthwiseLine& line) {
  const WindowLine& window = line.window;
  if (line.slides && window.kernel == 3) {
    return window.stride == 1 ? SlideOverLines<3, 1, kRegisters / 8>(line)
                              : SlideOverLines<3, 2, 2>(line);
  }
  if (line.slides) {
    return window.stride == 1 ? SlideOverLines<5, 1, 2>(line) : SlideOverLines<5, 2, 2>(line);
  }
  if (window.stride == 1 && window.dilation == 1) {
    if (window.kernel == 3) return ConvolveInRuns<3>(line);
    if (window.kernel == 5) return ConvolveInRuns<5>(line);
    if (window.kernel == 7) return ConvolveInRuns<7>(line);
  }
  ConvolveInRuns<0>(line);
}

}  // namespace strop::simd::STROP_SIMD_ISA
