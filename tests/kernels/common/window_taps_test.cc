#include "kernels/core/window_taps.h"

#include "gmock/gmock.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

// Each is a tap and the input pixel under it.
using TapList = std::vector<std::pair<int64_t, int64_t>>;

Window WindowAlong(const WindowAxis& height, const WindowAxis& width) {
  return {.rank = 2, .axes = {{{}, height, width}}};
}

TapList ListTaps(const Window& window, int64_t output_pixel, bool transposed = false) {
  TapList taps;
  const auto add = [&](int64_t tap, int64_t pixel) { taps.emplace_back(tap, pixel); };
  if (transposed) {
    ForEachTransposedTap(window, output_pixel, add);
  } else {
    ForEachTap(window, output_pixel, add);
  }
  return taps;
}

TEST(WindowTaps, LeaveOutThePadding) {
  // 3x3 over an image of 3 by 4.
  const Window window = WindowAlong({.input = 3, .output = 3, .kernel = 3, .pad_begin = 1},
                                    {.input = 4, .output = 4, .kernel = 3, .pad_begin = 1});
  EXPECT_THAT(ListTaps(window, 0), ElementsAre(Pair(4, 0), Pair(5, 1), Pair(7, 4), Pair(8, 5)));
  EXPECT_THAT(ListTaps(window, 11), ElementsAre(Pair(0, 6), Pair(1, 7), Pair(3, 10), Pair(4, 11)));
}

TEST(WindowTaps, FollowStrideAndDilation) {
  // The windows cover -3 -1 1, then 0 2 4, then 3 5 7, then 6 8 10.
  const Window window = WindowAlong(
      {}, {.input = 5, .output = 4, .kernel = 3, .stride = 3, .dilation = 2, .pad_begin = 3});
  EXPECT_THAT(ListTaps(window, 0), ElementsAre(Pair(2, 1)));
  EXPECT_THAT(ListTaps(window, 1), ElementsAre(Pair(0, 0), Pair(1, 2), Pair(2, 4)));
  EXPECT_THAT(ListTaps(window, 2), ElementsAre(Pair(0, 3)));
  EXPECT_THAT(ListTaps(window, 3), IsEmpty());
}

TEST(WindowTaps, CountDepthOutermost) {
  constexpr WindowAxis kPair = {.input = 3, .output = 2, .kernel = 2};
  const Window window{.rank = 3, .axes = {kPair, {.input = 2, .output = 2}, kPair}};
  // Output [1, 1, 0] reads the inputs [1 or 2, 1, 0 or 1] of [3, 2, 3].
  EXPECT_THAT(ListTaps(window, 6), ElementsAre(Pair(0, 9), Pair(1, 10), Pair(2, 15), Pair(3, 16)));
}

TEST(WindowTaps, TransposedFindTheInputsThatReachAnOutput) {
  // Tap t of input i lands on 2 * i + t - 1.
  const Window window =
      WindowAlong({}, {.input = 3, .output = 6, .kernel = 3, .stride = 2, .pad_begin = 1});
  EXPECT_THAT(ListTaps(window, 0, true), ElementsAre(Pair(1, 0)));
  EXPECT_THAT(ListTaps(window, 1, true), ElementsAre(Pair(0, 1), Pair(2, 0)));
  EXPECT_THAT(ListTaps(window, 5, true), ElementsAre(Pair(2, 2)));
}

TEST(WindowTaps, AnAverageNeverCountsWhatCeilModeAdds) {
  // The windows cover -1 0 1, then 1 2 3, then 3 4 5. Index 4 is padding, and 5 is beyond it.
  const Window window = WindowAlong(
      {}, {.input = 4, .output = 3, .kernel = 3, .stride = 2, .pad_begin = 1, .pad_end = 1});
  const auto divisors = [&](bool count_padding) {
    return Dims{AverageDivisor(window, 0, count_padding), AverageDivisor(window, 1, count_padding),
                AverageDivisor(window, 2, count_padding)};
  };
  EXPECT_THAT(divisors(false), ElementsAre(2, 3, 1));
  EXPECT_THAT(divisors(true), ElementsAre(3, 3, 2));
}

}  // namespace
}  // namespace strop
