// Reshaping, cutting, joining, padding and repeating, on concrete tensors.
#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

TEST(Reshape, InfersAndCopiesSizes) {
  const Tensor x = Counting({2, 3, 4});
  EXPECT_TRUE(Gives(RunOp("Reshape", {x, IntList({0, -1})}), Counting({2, 12})));
  EXPECT_TRUE(Gives(RunOp("Reshape", {Counting({1, 1}), IntList({})}), Counting({})));
  EXPECT_TRUE(Gives(RunOp("Reshape", {Counting({0, 3}), IntList({3, 0})}, {{"allowzero", 1}}),
                    Counting({3, 0})));
}

TEST(Reshape, RefusesImpossibleShapes) {
  const auto reshape = [](DimSpan to) { return RunOp("Reshape", {Counting({2, 3}), IntList(to)}); };
  EXPECT_TRUE(FailsWith(reshape({4, -1}), "element counts differ"));
  EXPECT_TRUE(FailsWith(reshape({-1, -1}), "only one"));
  EXPECT_TRUE(FailsWith(reshape({-2, -3}), "negative"));
  EXPECT_TRUE(FailsWith(reshape({2, 3, 0}), "no size to copy"));
  EXPECT_TRUE(FailsWith(reshape({kLargestInt, -1}), "too large"));
  EXPECT_TRUE(FailsWith(reshape({int64_t{1} << 32, int64_t{1} << 32, -1}), "past the limit"));
  EXPECT_TRUE(FailsWith(RunOp("Reshape", {Counting({0, 3}), IntList({0, -1})}), "anything"));
}

TEST(Reshaping, AddsAndRemovesAxes) {
  const Tensor x = Counting({1, 2, 1, 3});
  EXPECT_TRUE(Gives(RunOp("Identity", {x}), x));
  EXPECT_TRUE(Gives(RunOp("Flatten", {x}, {{"axis", -1}}), Counting({2, 3})));
  EXPECT_TRUE(Gives(RunOp("Flatten", {x}, {{"axis", 4}}), Counting({6, 1})));
  EXPECT_TRUE(Gives(RunOp("Squeeze", {x}), Counting({2, 3})));
  EXPECT_TRUE(Gives(RunOp("Squeeze", {x, IntList({-2})}), Counting({1, 2, 3})));
  EXPECT_TRUE(Gives(RunOp("Unsqueeze", {Counting({2, 3}), IntList({-2, 0})}), x));
  EXPECT_TRUE(FailsWith(RunOp("Squeeze", {x, IntList({1})}), "not of size 1"));
  EXPECT_TRUE(FailsWith(RunOp("Unsqueeze", {x, IntList({1, -5})}), "named twice"));
}

TEST(ShapeAndSize, ReadTheShape) {
  const Tensor x = Counting({2, 3, 4});
  EXPECT_TRUE(Gives(RunOp("Shape", {x}, {{"start", -2}, {"end", 9}}), IntList({3, 4})));
  EXPECT_TRUE(Gives(RunOp("Shape", {x}, {{"start", 2}, {"end", 1}}), IntList({})));
  EXPECT_TRUE(Gives(RunOp("Size", {x}), Int64s({}, {24})));
}

absl::StatusOr<Tensor> SliceOfFive(int64_t start, int64_t end, int64_t step) {
  return RunOp("Slice",
               {Counting({5}), IntList({start}), IntList({end}), std::nullopt, IntList({step})});
}

TEST(Slice, ClampsBothEndsInBothDirections) {
  EXPECT_TRUE(Gives(SliceOfFive(1, -1, 2), FloatList({2, 4})));
  EXPECT_TRUE(Gives(SliceOfFive(-9, 9, 3), FloatList({1, 4})));
  EXPECT_TRUE(Gives(SliceOfFive(9, 1, -2), FloatList({5, 3})));
  EXPECT_TRUE(Gives(SliceOfFive(-1, kSmallestInt, -1), FloatList({5, 4, 3, 2, 1})));
  EXPECT_TRUE(Gives(SliceOfFive(3, 1, 1), FloatList({})));
  EXPECT_TRUE(Gives(SliceOfFive(kSmallestInt, kLargestInt, kLargestInt), FloatList({1})));
  EXPECT_TRUE(Gives(SliceOfFive(kLargestInt, kSmallestInt, kSmallestInt), FloatList({5})));
  EXPECT_TRUE(FailsWith(SliceOfFive(0, 5, 0), "step is 0"));
}

TEST(Slice, TakesAxesInAnyOrder) {
  EXPECT_TRUE(
      Gives(RunOp("Slice", {Counting({3, 4}), IntList({1, 2}), IntList({3, 3}), IntList({-1, 0})}),
            Floats({1, 2}, {10, 11})));
  EXPECT_TRUE(FailsWith(RunOp("Slice", {Counting({3, 4}), IntList({0, 0}), IntList({1})}), "ends"));
}

TEST(Concat, JoinsElementsOfEverySizeAndSkipsEmptyParts) {
  for (const DataType type : {DataType::kU8, DataType::kF16, DataType::kI32, DataType::kF64}) {
    EXPECT_TRUE(Gives(
        RunOp("Concat", {Counting({2, 1}, type), Counting({2, 0}, type), Counting({2, 2}, type)},
              {{"axis", -1}}),
        TensorOf(type, {2, 3}, {1, 1, 2, 2, 3, 4})));
  }
  for (const Tensor& misfit : {Counting({3, 1}), Counting({2})}) {
    EXPECT_TRUE(
        FailsWith(RunOp("Concat", {Counting({2, 1}), misfit}, {{"axis", 1}}), "cannot be joined"));
  }
}

TEST(Split, LeavesTheLastPartShort) {
  const std::vector<Tensor> parts =
      Must(RunOpWithOutputs(2, "Split", {Counting({2, 3})}, {{"axis", 1}, {"num_outputs", 2}}));
  EXPECT_EQ(parts[0], Floats({2, 2}, {1, 2, 4, 5}));
  EXPECT_EQ(parts[1], Floats({2, 1}, {3, 6}));
  EXPECT_TRUE(FailsWith(RunOpWithOutputs(4, "Split", {Counting({5})}), "cannot be split"));
}

TEST(Split, FollowsGivenSizes) {
  const auto split = [](DimSpan sizes) {
    return RunOpWithOutputs(3, "Split", {Counting({3}), IntList(sizes)});
  };
  EXPECT_EQ(Must(split({1, 0, 2})),
            (std::vector{FloatList({1}), FloatList({}), FloatList({2, 3})}));
  EXPECT_TRUE(FailsWith(split({1, 1, 2}), "cannot be split"));
  EXPECT_TRUE(FailsWith(split({-1, 2, 2}), "cannot be split"));
  EXPECT_TRUE(FailsWith(split({1, 2}), "2 sizes for 3 outputs"));
}

absl::StatusOr<Tensor> PadThree(const char* mode, int64_t before, int64_t after) {
  return RunOp("Pad", {Counting({3}), IntList({before, after})}, {{"mode", mode}});
}

TEST(Pad, RepeatsAsOftenAsNeeded) {
  EXPECT_TRUE(Gives(PadThree("constant", 1, 2), FloatList({0, 1, 2, 3, 0, 0})));
  EXPECT_TRUE(Gives(PadThree("edge", 1, 2), FloatList({1, 1, 2, 3, 3, 3})));
  EXPECT_TRUE(Gives(PadThree("reflect", 5, 3), FloatList({2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2})));
  EXPECT_TRUE(Gives(PadThree("symmetric", 4, 2), FloatList({3, 3, 2, 1, 1, 2, 3, 3, 2})));
  EXPECT_TRUE(Gives(PadThree("wrap", 4, 2), FloatList({3, 1, 2, 3, 1, 2, 3, 1, 2})));
}

TEST(Pad, KeepsThePatternOverManyPeriods) {
  for (const auto& [mode, period] : {std::pair{"wrap", std::vector<float>{1, 2, 3}},
                                     {"reflect", {1, 2, 3, 2}},
                                     {"symmetric", {1, 2, 3, 3, 2, 1}}}) {
    constexpr int64_t kBefore = 55;
    constexpr int64_t kAfter = 70;
    std::vector<float> expected;
    // Every period divides 60.
    for (int64_t i = -kBefore; i < 3 + kAfter; ++i)
      expected.push_back(period[(i + 60) % period.size()]);
    EXPECT_TRUE(Gives(PadThree(mode, kBefore, kAfter), FloatList(expected))) << mode;
  }
}

TEST(Pad, CropsBeforeItPads) {
  EXPECT_TRUE(Gives(PadThree("constant", -1, 1), FloatList({2, 3, 0})));
  EXPECT_TRUE(Gives(PadThree("constant", -4, 3), FloatList({0, 0})));
  EXPECT_TRUE(Gives(PadThree("wrap", 2, -1), FloatList({1, 2, 1, 2})));
  EXPECT_TRUE(Gives(PadThree("reflect", -2, 2), FloatList({3, 3, 3})));
  EXPECT_TRUE(FailsWith(PadThree("edge", -3, 1), "no element to repeat"));
  EXPECT_TRUE(FailsWith(PadThree("constant", -2, -2), "more than there is"));
  EXPECT_TRUE(FailsWith(PadThree("constant", kLargestInt, 1), "too large"));
}

TEST(Pad, FillsCornersAndNamedAxes) {
  const Tensor x = Counting({2, 2});
  EXPECT_TRUE(Gives(RunOp("Pad", {x, IntList({1, 0, 0, 1})}, {{"mode", "reflect"}}),
                    Floats({3, 3}, {3, 4, 3, 1, 2, 1, 3, 4, 3})));
  EXPECT_TRUE(Gives(RunOp("Pad", {x, IntList({1, 0, 0, 1}), Floats({}, {9}), IntList({-1, 0})}),
                    Floats({3, 3}, {9, 1, 2, 9, 3, 4, 9, 9, 9})));
  EXPECT_TRUE(Gives(RunOp("Pad", {Counting({0}), IntList({1, 1})}), FloatList({0, 0})));
  EXPECT_TRUE(FailsWith(RunOp("Pad", {x, IntList({1, 1})}), "2 numbers for 2 axes"));
  EXPECT_TRUE(FailsWith(RunOp("Pad", {x, IntList({1, 1, 1, 1}), x}), "one number"));
}

TEST(Expand, BroadcastsBothWays) {
  EXPECT_TRUE(Gives(RunOp("Expand", {Counting({2, 1}), IntList({2, 1, 2})}),
                    Floats({2, 2, 2}, {1, 1, 2, 2, 1, 1, 2, 2})));
  EXPECT_TRUE(Gives(RunOp("Expand", {Counting({1}), IntList({0})}), FloatList({})));
  EXPECT_TRUE(FailsWith(RunOp("Expand", {Counting({2}), IntList({3})}), "do not broadcast"));
  EXPECT_TRUE(FailsWith(RunOp("Expand", {Counting({1}), IntList({-1})}), "negative"));
}

TEST(Tile, RepeatsWholeAxes) {
  EXPECT_TRUE(Gives(RunOp("Tile", {Counting({2, 2}), IntList({2, 2})}),
                    Floats({4, 4}, {1, 2, 1, 2, 3, 4, 3, 4, 1, 2, 1, 2, 3, 4, 3, 4})));
  EXPECT_TRUE(FailsWith(RunOp("Tile", {Counting({0}), IntList({-1})}), "cannot be repeated"));
  EXPECT_TRUE(FailsWith(RunOp("Tile", {Counting({2, 2}), IntList({2})}), "for 2 axes"));
}

TEST(DepthToSpace, HasTwoOrdersAndSpaceToDepthUndoesTheFirst) {
  const Tensor deep = Counting({1, 8, 1, 1});
  const Tensor wide = Floats({1, 2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8});
  EXPECT_TRUE(Gives(RunOp("DepthToSpace", {deep}, {{"blocksize", 2}}), wide));
  EXPECT_TRUE(Gives(RunOp("SpaceToDepth", {wide}, {{"blocksize", 2}}), deep));
  EXPECT_TRUE(Gives(RunOp("DepthToSpace", {deep}, {{"blocksize", 2}, {"mode", "CRD"}}),
                    Counting({1, 2, 2, 2})));
  EXPECT_TRUE(FailsWith(RunOp("DepthToSpace", {deep}, {{"blocksize", 3}}), "multiple of 9"));
  EXPECT_TRUE(FailsWith(RunOp("SpaceToDepth", {wide}, {{"blocksize", 0}}), "blocksize is 0"));
}

}  // namespace
}  // namespace strop
