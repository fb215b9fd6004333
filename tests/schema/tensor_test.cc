// Elements, sizes, layouts and constants.
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "schema/tensor/constant.h"
#include "schema/tensor/layout.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using enum DataType;

struct ShortFloat {
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);
  int mantissa_bits;
  int bias;

  uint16_t infinity() const { return (2 * bias + 1) << mantissa_bits; }
  // IEEE 754's definition, for a positive pattern. Infinity counts as the next power of two.
  double ValueOf(int bits) const {
    const int exponent = bits >> mantissa_bits;
    const int mantissa = bits - (std::max(exponent - 1, 0) << mantissa_bits);
    return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
  }
};

constexpr int kSignBit = 0x8000;
constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

class ShortFloats : public testing::TestWithParam<ShortFloat> {};

TEST_P(ShortFloats, EveryPatternHasItsValueAndRoundTrips) {
  const ShortFloat& format = GetParam();
  for (int bits = 0; bits <= 0xFFFF; ++bits) {
    const float value = format.widen(bits);
    const int magnitude = bits & ~kSignBit;
    if (magnitude > format.infinity()) {
      ASSERT_TRUE(std::isnan(value) && std::isnan(format.widen(format.narrow(value)))) << bits;
      continue;
    }
    ASSERT_EQ(std::signbit(value), bits >= kSignBit);
    ASSERT_EQ(std::fabs(value),
              magnitude == format.infinity() ? kFloatInfinity : format.ValueOf(magnitude));
    ASSERT_EQ(format.narrow(value), bits);
  }
}

TEST_P(ShortFloats, RoundToNearestWithTiesToEven) {
  const ShortFloat& format = GetParam();
  for (int below = 0; below < format.infinity(); ++below) {
    const auto tie = static_cast<float>((format.ValueOf(below) + format.ValueOf(below + 1)) / 2);
    const int even = below + below % 2;
    ASSERT_EQ(format.narrow(tie), even);
    ASSERT_EQ(format.narrow(-tie), even | kSignBit);
    ASSERT_EQ(format.narrow(std::nextafter(tie, 0.0F)), below);
    ASSERT_EQ(format.narrow(std::nextafter(tie, kFloatInfinity)), below + 1);
  }
}

TEST_P(ShortFloats, NanWithOnlyLowBitsStaysNan) {
  EXPECT_TRUE(std::isnan(GetParam().widen(GetParam().narrow(std::bit_cast<float>(0x7F800001)))));
}

INSTANTIATE_TEST_SUITE_P(, ShortFloats,
                         testing::Values(ShortFloat{HalfToFloat, FloatToHalf, 10, 15},
                                         ShortFloat{BFloat16ToFloat, FloatToBFloat16, 7, 127}),
                         [](const auto& test) { return test.index == 0 ? "f16" : "bf16"; });

TEST(Elements, ConvertAsACastDoes) {
  const auto stored = [](DataType type, double value) {
    return Tensor::Scalar(type, value).ToInts().at(0);
  };
  EXPECT_EQ(stored(kI32, -2.9), -2);
  EXPECT_EQ(stored(kU8, 257), 1);
  EXPECT_EQ(stored(kBool, 0.25), 1);
  EXPECT_EQ(stored(kI64, std::nan("")), 0);
  EXPECT_EQ(stored(kI64, 1e30), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(stored(kI64, -1e30), std::numeric_limits<int64_t>::min());
}

TEST(Dims, AreCheckedAgainstTheLimits) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_TRUE(Succeeds(CheckDims(kF32, {3, 0, 2})));
  EXPECT_TRUE(Succeeds(CheckDims(kU8, {kMaxTensorBytes})));
  EXPECT_TRUE(FailsWith(CheckDims(kF16, {kMaxTensorBytes}), "past the limit"));
  EXPECT_TRUE(FailsWith(CheckDims(kU8, {0, kHuge, kHuge}), "past the limit"));
  EXPECT_TRUE(FailsWith(CheckDims(kF32, {2, -1}), "negative"));
  EXPECT_TRUE(FailsWith(CheckDims(kF32, Dims(kMaxRank + 1, 1)), "axes"));
}

TEST(Dims, WaysToIndexAgree) {
  const Dims dims = {2, 1, 3, 4};
  Dims index(dims.size(), 0);
  int64_t position = 0;
  do {
    EXPECT_EQ(IndexAt(position, dims), index);
    EXPECT_EQ(OffsetOf(index, DenseStrides(dims)), position++);
  } while (NextIndex(index, dims));
  EXPECT_EQ(position, 24);
  EXPECT_EQ(BroadcastStrides({3, 1}, dims), (Dims{0, 0, 1, 0}));
}

TEST(Layout, DescribesMemory) {
  const Dims dims = {2, 10, 3, 5};
  EXPECT_EQ(Layout().Name(4), "nchw");
  EXPECT_EQ(Layout::ChannelsLast(5).Name(5), "ndhwc");
  EXPECT_EQ(Layout::Blocked(8).Name(4), "nChw8c");
  EXPECT_EQ(Layout::ChannelsLast(4).PhysicalDims(dims), (Dims{2, 3, 5, 10}));
  EXPECT_EQ(Layout::ChannelsLast(4).Strides(dims), (Dims{150, 1, 50, 10}));
  EXPECT_EQ(Layout::Blocked(8).PhysicalDims(dims), (Dims{2, 2, 3, 5, 8}));
  EXPECT_TRUE(Layout::Ordered({0, 1, 2}).is_plain());
  EXPECT_TRUE(Layout::ChannelsLast(2).is_plain());
}

// Where each element lies, in logical order, and last the size of the whole.
std::vector<int64_t> PlacesInMemory(const Dims& dims, const Layout& layout) {
  const Dims physical = layout.PhysicalDims(dims);
  std::vector<int64_t> places;
  Dims index(dims.size(), 0);
  do {
    Dims at = Permuted(index, layout.Order(std::ssize(dims)));
    if (layout.block() != 0) {
      at[1] = index[1] / layout.block();
      at.push_back(index[1] % layout.block());
    }
    places.push_back(OffsetOf(at, DenseStrides(physical)));
  } while (NextIndex(index, dims));
  places.push_back(ElementCount(physical));
  return places;
}

TEST(Layout, SameBytesMeansThatNoElementMoves) {
  Random random(1);
  const auto pick = [&] {
    return random.Chance() ? Layout::Ordered(random.Permutation(4))
                           : Layout::Blocked(random.Pick<int>({8, 16}));
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Dims dims = random.Sizes(4, 1, 2);
    dims[1] = random.Pick<int64_t>({1, 3, 8, 16, 32});
    const Layout a = pick();
    const Layout b = pick();
    const bool same = PlacesInMemory(dims, a) == PlacesInMemory(dims, b);
    ASSERT_EQ(SameBytes(dims, a, b), same)
        << ToString(dims) << " " << a.Name(4) << " " << b.Name(4);
  }
}

// Large enough for a recipe to be kept.
constexpr int64_t kDeferredCount = 1024;

Constant PlusOne(const Constant& source, int& runs) {
  return Constant::Derived(kF32, source.dims(), {source},
                           [&runs](absl::Span<const Tensor> sources, Tensor& result) {
                             ++runs;
                             for (int64_t i = 0; i < result.count(); ++i) {
                               result.mutable_data<float>()[i] = sources[0].data<float>()[i] + 1;
                             }
                           });
}

TEST(Constant, IsDerivedOnDemandAndHeldOnlyWhileInUse) {
  int runs = 0;
  const Constant derived = PlusOne(Tensor::Zeros(kF32, {kDeferredCount}), runs);
  const Constant view = derived.Reshaped({2, kDeferredCount / 2});
  EXPECT_EQ(view.identity(), derived.identity());
  EXPECT_EQ(runs, 0);
  {
    const Tensor held = derived.Load();
    EXPECT_EQ(view.Load().data(), held.data());
    EXPECT_EQ(view.Load().dims(), view.dims());
    EXPECT_EQ(runs, 1);
  }
  EXPECT_EQ(derived.Load().ToDoubles(), std::vector<double>(kDeferredCount, 1));
  EXPECT_EQ(runs, 2);
}

TEST(Constant, ASmallOneIsDerivedOnce) {
  int runs = 0;
  const Constant derived = PlusOne(Floats({2}, {1, 2}), runs);
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(derived.Load(), Floats({2}, {2, 3}));
  EXPECT_EQ(runs, 1);
}

TEST(Constant, ALongChainOfRecipesLoadsInBoundedWork) {
  constexpr int kLength = 1000;
  int runs = 0;
  Constant chain = Tensor::Zeros(kF32, {kDeferredCount});
  for (int i = 0; i < kLength; ++i) chain = PlusOne(chain, runs);
  runs = 0;
  EXPECT_EQ(chain.Load().ToDoubles(), std::vector<double>(kDeferredCount, kLength));
  EXPECT_LE(runs, 16);
}

TEST(Constant, AReplacedOneLetsGoOfItsBytesOnceNothingReadsThem) {
  std::optional<Tensor> read = FloatList({1, 2});
  const std::weak_ptr<const std::byte> original = read->bytes().shared();
  const Constant constant = *read;
  constant.ReplaceBy([](absl::Span<const Tensor>, Tensor& result) {
    std::iota(result.mutable_data<float>(), result.mutable_data<float>() + 2, 1.0F);
  });
  EXPECT_EQ(constant.Load().data(), read->data());
  read.reset();
  EXPECT_TRUE(original.expired());
  EXPECT_EQ(constant.Load(), FloatList({1, 2}));
}

TEST(PagedBytes, SlicesKeepTheirContentsWhileOthersGo) {
  Random random(1);
  std::string content(1 << 20, 0);
  for (char& byte : content) byte = static_cast<char>(random.Int(1, 127));
  std::vector<std::pair<size_t, Bytes>> slices = {
      {0, Bytes::PagedCopyOf(content.data(), content.size())}};
  for (int i = 0; i < 100; ++i) {
    const auto [start, outer] = slices[random.Chance() ? 0 : random.Int(0, std::ssize(slices) - 1)];
    const auto size = static_cast<int64_t>(outer.size());
    const int64_t offset = random.Int(0, size);
    slices.emplace_back(
        start + offset,
        outer.Slice(offset, random.Int(0, std::min<int64_t>(size - offset, 20000))));
  }
  for (; !slices.empty(); slices.erase(slices.begin())) {
    for (const auto& [start, bytes] : slices) {
      ASSERT_TRUE(bytes.view() == absl::string_view(content).substr(start, bytes.size()));
    }
  }
}

TEST(Constant, FromFileCopiesOnlyWhatIsMisaligned) {
  const Tensor tensor = Random(1).Uniform({kDeferredCount});
  EXPECT_EQ(Must(Constant::FromFile(kF32, tensor.dims(), tensor.bytes())).Load().data(),
            tensor.data());

  const std::string file = absl::StrCat("x", tensor.bytes().view());
  const Bytes misaligned = Bytes::CopyOf(file.data(), file.size()).Slice(1, file.size() - 1);
  const Tensor copy = Must(Constant::FromFile(kF32, tensor.dims(), misaligned)).Load();
  EXPECT_EQ(copy, tensor);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.data()) % sizeof(float), 0);
  EXPECT_TRUE(FailsWith(Constant::FromFile(kF32, {3}, misaligned), "needs 12 bytes"));
}

}  // namespace
}  // namespace strop
