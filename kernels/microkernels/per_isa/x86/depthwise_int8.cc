// Depthwise convolution on bytes, which it reads as uint8. Each lane is a channel, and holds the
// inputs of several taps, so that one dot product takes them all: four bytes, or two int16s.
#include "kernels/microkernels/per_isa/x86/byte_rounder.h"
#include "kernels/microkernels/per_isa/x86/column_cursor.h"
#include "kernels/microkernels/per_isa/x86/dot_products.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// A vector's worth of the input's zero point.
struct Padding {
  HWY_INLINE explicit Padding(const DepthwiseLine& line) {
    Store(hn::Set(hn::ScalableTag<uint8_t>(), static_cast<uint8_t>(line.padding)), bytes);
  }

  alignas(kVectorBytes) char bytes[kVectorBytes];
};

// A vector of bytes holds kChannels channels of kLines lines, and a lane takes kTaps rows of one
// column. Interleaving those rows gives four vectors, the quarters. It works within blocks of 16
// bytes, so a quarter has 4 bytes of each block. The epilogue's narrowing undoes just that.
template <int kTaps, int kChannels, int kLines>
struct Quarters {
  static constexpr int kBytes = kChannels * kLines;
  using ByteTag = hn::FixedTag<uint8_t, kBytes>;
  using WordTag = hn::Repartition<int32_t, ByteTag>;
  using Bytes = hn::Vec<ByteTag>;
  using Words = hn::Vec<WordTag>;

  // Gathers a quarter from an array with 32 bits for each channel.
  template <typename Tag = WordTag>
  static HWY_INLINE hn::Vec<Tag> Gather(const void* data, int quarter, int block = 0) {
    constexpr int kBlocks = hn::MaxLanes(Tag()) / 4;
    if constexpr (kBlocks == 1) {
      return LoadAs(Tag(),
                    static_cast<const int32_t*>(data) + (16 * block + 4 * quarter) % kChannels);
    } else {
      return hn::Combine(Tag(), Gather<hn::Half<Tag>>(data, quarter, block + kBlocks / 2),
                         Gather<hn::Half<Tag>>(data, quarter, block));
    }
  }

  // With masks, two lines may have fewer than kChannels each.
  static constexpr bool kMayBeShort = kHasMasks && kLines == 2;
  using LineTag = hn::FixedTag<uint8_t, kChannels>;
  using LineMask = hn::Mask<LineTag>;

  static HWY_INLINE Bytes LoadLines(const char* first, const char* last, LineMask mask) {
    const auto load = [&](const char* data) {
      return kMayBeShort ? hn::MaskedLoad(mask, LineTag(), reinterpret_cast<const uint8_t*>(data))
                         : LoadAs(LineTag(), data);
    };
    if constexpr (kLines == 1) {
      return load(first);
    } else {
      return hn::Combine(ByteTag(), load(last), load(first));
    }
  }

  static HWY_INLINE void StoreLine(Bytes results, int line, LineMask mask, char* output) {
    if constexpr (kMayBeShort) {
      hn::BlendedStore(PartOf<kLines>(results, line), mask, LineTag(),
                       reinterpret_cast<uint8_t*>(output));
    } else {
      Store(PartOf<kLines>(results, line), output);
    }
  }

  // The taps past `count` get any value.
  static HWY_INLINE Words Interleave(const Bytes* rows, int count, int quarter) {
    const auto zip = [](auto a, auto b, bool is_upper) {
      const hn::DFromV<decltype(a)> tag;
      return is_upper ? hn::InterleaveUpper(tag, a, b) : hn::InterleaveLower(tag, a, b);
    };
    const auto pairs = [&](int row) {
      return zip(rows[Least(row, count - 1)], rows[Least(row + 1, count - 1)], quarter >= 2);
    };
    if constexpr (kTaps == 2) {
      return hn::BitCast(WordTag(), zip(pairs(0), hn::Zero(ByteTag()), quarter % 2 == 1));
    } else {
      const hn::Repartition<uint16_t, ByteTag> shorts;
      return hn::BitCast(WordTag(), zip(hn::BitCast(shorts, pairs(0)),
                                        hn::BitCast(shorts, pairs(2)), quarter % 2 == 1));
    }
  }

  static HWY_INLINE Words AddProducts(Words taps, Words weights, Words sum) {
#ifdef STROP_VNNI
    if constexpr (kTaps == 4) return AddQuadProducts(taps, weights, sum);
#endif
    return AddPairProducts(taps, weights, sum);
  }
};

// Computes all lines for kChannels channels from `channel` on. Two lines share a vector that one
// would not fill.
template <int kTaps, int kSide, int kStride, int kChannels>
HWY_NOINLINE HWY_FLATTEN void SlideOverBytes(const DepthwiseLine& line, int64_t channel) {
  constexpr int kLines = kChannels == kVectorBytes ? 1 : 2;
  constexpr int kSecondLine = (kLines - 1) * kStride;
  constexpr int kParts = (kSide + kTaps - 1) / kTaps;
  constexpr int kOpen = OpenSums(kSide, kStride);
  using Math = Quarters<kTaps, kChannels, kLines>;
  using Words = typename Math::Words;
  const typename Math::ByteTag bytes;
  const hn::Repartition<float, typename Math::ByteTag> floats;
  const WindowLine window = line.window;
  const int64_t channels = window.channels;
  const auto mask = hn::FirstN(typename Math::LineTag(), Least(channels, kChannels));
  const Padding padding(line);
  const auto flip = hn::Set(bytes, line.is_unsigned ? 0 : 0x80);
  const ByteRounder<Math::kBytes> round(line.epilogue.integers->packing);

  Words weights[kParts * kSide][4];
  Words bias[4];
  Words multipliers[4];
  const auto gather = [&](const void* data, Words(&quarters)[4]) {
    STROP_UNROLLED
    for (int q = 0; q < 4; ++q)
      quarters[q] = Math::Gather(static_cast<const int32_t*>(data) + channel, q);
  };
  for (int i = 0; i < kParts * kSide; ++i) {
    gather(static_cast<const int32_t*>(line.weights) + i * channels, weights[i]);
  }
  gather(line.epilogue.bias, bias);
  gather(line.epilogue.multipliers, multipliers);

  for (int64_t y = 0; y < line.lines; y += kLines) {
    // Without a second line, the first one's results overwrite its half's.
    const int64_t second_step = y + 1 < line.lines ? line.line_step : 0;
    const int64_t row_count = y + kLines <= line.lines ? kSide + kSecondLine : kSide;
    char* const outputs = line.epilogue.output + y * line.line_step + channel;
    // Pixels that are a dilation apart share their columns.
    for (int64_t x = window.begin; x < Least(window.begin + window.dilation, window.end); ++x) {
      // Of the next output pixel, and of those after it.
      Words sums[kOpen][4];
      STROP_UNROLLED
      for (int i = 0; i < 4 * kOpen; ++i) sums[i / 4][i % 4] = bias[i % 4];
      ColumnCursor<kSide + kSecondLine> cursor(window, window.rows + y * kStride, row_count,
                                               channels, x, channel, padding.bytes);
      // `place` is the column's in the next pixel's window.
      const auto add_column = [&](int place) {
        typename Math::Bytes rows[kSide];
        if (cursor.is_inside()) {
          STROP_UNROLLED
          for (int r = 0; r < kSide; ++r) {
            rows[r] = hn::Xor(
                Math::LoadLines(cursor.inputs[r], cursor.inputs[r + kSecondLine], mask), flip);
          }
        } else {
          STROP_UNROLLED
          for (int r = 0; r < kSide; ++r) rows[r] = hn::Xor(LoadAs(bytes, padding.bytes), flip);
        }
        cursor.Next();
        STROP_UNROLLED
        for (int i = 0; i < 4 * kParts; ++i) {
          const int part = i / 4;
          const int q = i % 4;
          const Words taps = Math::Interleave(rows + part * kTaps, kSide - part * kTaps, q);
          STROP_UNROLLED
          for (int pixel = 0; pixel < kOpen; ++pixel) {
            const int tap = place - pixel * kStride;
            if (tap < 0) continue;
            sums[pixel][q] =
                Math::AddProducts(taps, weights[part * kSide + tap][q], sums[pixel][q]);
          }
        }
      };
      STROP_UNROLLED
      for (int place = 0; place < kSide - kStride; ++place) add_column(place);
      char* const end = outputs + window.end * channels;
      for (char* output = outputs + x * channels; output < end;
           output += window.dilation * channels) {
        STROP_UNROLLED
        for (int place = kSide - kStride; place < kSide; ++place) add_column(place);
        const auto scaled = [&](int q) {
          return hn::ConvertTo(floats, sums[0][q]) * hn::BitCast(floats, multipliers[q]);
        };
        const auto results = round.ByBlocks(scaled(0), scaled(1), scaled(2), scaled(3));
        if constexpr (kLines == 2) Math::StoreLine(results, 1, mask, output + second_step);
        Math::StoreLine(results, 0, mask, output);
        STROP_UNROLLED
        for (int i = 0; i < 4 * kOpen; ++i) {
          sums[i / 4][i % 4] = i / 4 + 1 < kOpen ? sums[i / 4 + 1][i % 4] : bias[i % 4];
        }
      }
    }
  }
}

// Takes the widest blocks of channels first. A last block overlaps the one before, where that is
// less work than narrower ones.
template <int kTaps, int kSide, int kStride, int kChannels = kVectorBytes>
HWY_INLINE void SlideOverChannels(const DepthwiseLine& line, int64_t channel = 0) {
  constexpr bool kIsNarrowest = kChannels == (kHasMasks ? kLanes : kFewestSlidingChannels);
  const int64_t channels = line.window.channels;
  if (kHasMasks && kChannels < kVectorBytes && channels < kChannels &&
      (kIsNarrowest || channels > kChannels / 2)) {
    return SlideOverBytes<kTaps, kSide, kStride, kChannels>(line, 0);
  }
  for (; channels >= kChannels && channels - channel > (kIsNarrowest ? 0 : kChannels / 2);
       channel += kChannels) {
    SlideOverBytes<kTaps, kSide, kStride, kChannels>(line, Least(channel, channels - kChannels));
  }
  if constexpr (!kIsNarrowest)
    SlideOverChannels<kTaps, kSide, kStride, kChannels / 2>(line, channel);
}

template <int kTaps>
HWY_INLINE void SlideSquareWindow(const DepthwiseLine& line) {
  const bool skips = line.window.stride == 2;
  if (line.window.kernel == 3) {
    return skips ? SlideOverChannels<kTaps, 3, 2>(line) : SlideOverChannels<kTaps, 3, 1>(line);
  }
  return skips ? SlideOverChannels<kTaps, 5, 2>(line) : SlideOverChannels<kTaps, 5, 1>(line);
}

// A vector's worth of channels from two places, as two int16s in each lane.
HWY_INLINE Ints LoadPairs(const char* first, const char* second) {
  const auto a = LoadAs(kNarrowBytes, first).raw;
  const auto b = LoadAs(kNarrowBytes, second).raw;
#if HWY_ARCH_WASM
  return Ints{wasm_u16x8_extend_low_u8x16(
      wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23))};
#elif HWY_TARGET == HWY_AVX3
  // Each 128 bits get four bytes of both, and then spread those.
  const __m512i words = _mm512_setr_epi32(0, 16, 0, 0, 1, 17, 0, 0, 2, 18, 0, 0, 3, 19, 0, 0);
  const __m512i bytes =
      _mm512_broadcast_i32x4(_mm_setr_epi8(0, -1, 4, -1, 1, -1, 5, -1, 2, -1, 6, -1, 3, -1, 7, -1));
  return Ints{_mm512_shuffle_epi8(
      _mm512_permutex2var_epi32(_mm512_castsi128_si512(a), words, _mm512_castsi128_si512(b)),
      bytes)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvtepu8_epi16(_mm_unpacklo_epi8(a, b))};
#else
  return Ints{_mm_cvtepu8_epi16(_mm_unpacklo_epi8(a, b))};
#endif
}

// Any window and any epilogue, for kPixels neighbouring pixels. A lane holds two consecutive taps.
// It takes two vectors of channels at a time, which share the work of finding each tap.
template <int kPixels>
HWY_NOINLINE HWY_FLATTEN void ConvolveAnyBytes(const DepthwiseLine& line, int64_t x,
                                               int64_t pixels) {
  const WindowLine window = line.window;
  const Epilogue& epilogue = line.epilogue;
  const Ints flip = SplatInt(line.is_unsigned ? 0 : 0x00800080);
  const Padding padding(line);
  const int64_t channels = window.channels;
  const int64_t step = window.stride * channels;
  const int64_t first_column = x * window.stride - window.pad;
  const int64_t reach = (kPixels - 1) * window.stride;
  const int64_t output_size =
      epilogue.integers->kind == IntegerEpilogue::Kind::kAccumulator ? 4 : 1;
  for (int64_t next = 0; next < channels; next += 2 * kLanes) {
    const int64_t channel = Least(next, channels - kLanes);
    const int64_t starts[2] = {0, Least(kLanes, channels - kLanes - channel)};
    Ints sums[2][kPixels];
    STROP_UNROLLED
    for (int i = 0; i < 2 * kPixels; ++i) {
      sums[i % 2][i / 2] =
          LoadAs(kInts, static_cast<const int32_t*>(epilogue.bias) + channel + starts[i % 2]);
    }
    const int32_t* packed = static_cast<const int32_t*>(line.weights) + channel;
    for (int64_t row = 0, tap = 0; row < window.row_count; packed += channels) {
      // Of the first pixel. A tap past the last has weights of zero, and reads the padding.
      const char* places[2];
      int64_t columns[2];
      int64_t widths[2];
      bool are_inside = true;
      STROP_UNROLLED
      for (int i = 0; i < 2; ++i) {
        const char* start = row < window.row_count ? window.rows[row] : nullptr;
        columns[i] = first_column + tap * window.dilation;
        widths[i] = start != nullptr ? window.input_width : 0;
        places[i] = (start != nullptr ? start : padding.bytes) + columns[i] * channels + channel;
        are_inside &= columns[i] >= 0 && columns[i] + reach < widths[i];
        if (++tap < window.kernel) continue;
        tap = 0;
        ++row;
      }
      const Ints weights[2] = {LoadAs(kInts, packed), LoadAs(kInts, packed + starts[1])};
      const auto add_pixels = [&](const auto& place) {
        STROP_UNROLLED
        for (int i = 0; i < kPixels; ++i) {
          const char* const first = place(i, 0);
          const char* const second = place(i, 1);
          STROP_UNROLLED
          for (int v = 0; v < 2; ++v) {
            const Ints pairs = hn::Xor(LoadPairs(first + starts[v], second + starts[v]), flip);
            sums[v][i] = AddPairProducts(pairs, weights[v], sums[v][i]);
          }
          Advance(places[0], step);
          Advance(places[1], step);
        }
      };
      if (are_inside) {
        add_pixels([&](int /*pixel*/, int i) { return places[i]; });
        continue;
      }
      add_pixels([&](int pixel, int i) {
        const auto column = static_cast<uint64_t>(columns[i] + pixel * window.stride);
        return column < static_cast<uint64_t>(widths[i]) ? places[i] : padding.bytes;
      });
    }
    // Copies, since taking the address of the sums would keep them out of registers.
    Ints tiles[2][kPixels];
    STROP_UNROLLED
    for (int i = 0; i < 2 * kPixels; ++i) tiles[i % 2][i / 2] = sums[i % 2][i / 2];
    for (int v = 0; v < (starts[1] > 0 ? 2 : 1); ++v) {
      int64_t offsets[kPixels];
      for (int i = 0; i < kPixels; ++i) {
        offsets[i] = ((x + i) * channels + channel + starts[v]) * output_size;
      }
      RequantizeTile(tiles[v], 1, offsets, pixels, channel + starts[v], kLanes, epilogue);
    }
  }
}

}  // namespace

void DepthwiseInt8InPairs(const DepthwiseLine& line) {
  constexpr int kRunPixels = kRegisters / 4;
  if (line.slides) return SlideSquareWindow<2>(line);
  for (int64_t x = line.window.begin; x < line.window.end;) {
    const int64_t left = line.window.end - x;
    const int64_t pixels = Least(left, kRunPixels);
    (pixels > 4   ? ConvolveAnyBytes<kRunPixels>
     : pixels > 1 ? ConvolveAnyBytes<4>
                  : ConvolveAnyBytes<1>)(line, x, pixels);
    x += pixels;
  }
}

#ifdef STROP_VNNI
void DepthwiseInt8(const DepthwiseLine& line) { SlideSquareWindow<4>(line); }
#endif

}  // namespace strop::simd::STROP_SIMD_ISA
