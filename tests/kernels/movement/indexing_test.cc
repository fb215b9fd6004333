// Operators that follow indices, and those that generate tensors.
#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

TEST(Gather, ReplacesTheAxisByTheIndicesShape) {
  const Tensor x = Counting({2, 3});
  EXPECT_TRUE(Gives(RunOp("Gather", {x, Int64s({}, {-1})}), FloatList({4, 5, 6})));
  EXPECT_TRUE(Gives(RunOp("Gather", {x, TensorOf(DataType::kI32, {1, 2}, {2, 0})}, {{"axis", 1}}),
                    Floats({2, 1, 2}, {3, 1, 6, 4})));
  EXPECT_TRUE(Gives(RunOp("Gather", {x, IntList({})}), Counting({0, 3})));
}

TEST(GatherElements, AllowsFewerIndicesThanData) {
  const Tensor x = Counting({3, 3});
  EXPECT_TRUE(Gives(RunOp("GatherElements", {x, Int64s({2, 2}, {2, 0, -2, 1})}),
                    Floats({2, 2}, {7, 2, 4, 5})));
  EXPECT_TRUE(FailsWith(RunOp("GatherElements", {x, Int64s({1, 4}, {0, 0, 0, 0})}), "outside"));
}

TEST(GatherND, SelectsSlicesPerBatch) {
  const Tensor x = Counting({2, 2, 2});
  EXPECT_TRUE(
      Gives(RunOp("GatherND", {x, Int64s({2, 2}, {0, 1, -1, 0})}), Floats({2, 2}, {3, 4, 5, 6})));
  EXPECT_TRUE(Gives(RunOp("GatherND", {x, Int64s({2, 1}, {0, 1})}, {{"batch_dims", 1}}),
                    Floats({2, 2}, {1, 2, 7, 8})));
  EXPECT_TRUE(FailsWith(RunOp("GatherND", {x, IntList({0, 0, 0, 0})}), "address 4 axes"));
  EXPECT_TRUE(
      FailsWith(RunOp("GatherND", {x, Int64s({3, 1}, {0, 0, 0})}, {{"batch_dims", 1}}), "batch"));
}

TEST(Indexing, RefusesEveryIndexOutOfRange) {
  const Tensor x = Counting({3});
  for (const int64_t index : {int64_t{3}, int64_t{-4}, kSmallestInt, kLargestInt}) {
    for (const char* op : {"Gather", "GatherElements", "GatherND"}) {
      EXPECT_TRUE(FailsWith(RunOp(op, {x, IntList({index})}), "out of range")) << op;
    }
    EXPECT_TRUE(
        FailsWith(RunOp("ScatterElements", {x, IntList({index}), Counting({1})}), "out of range"));
    EXPECT_TRUE(FailsWith(RunOp("ScatterND", {x, IntList({index}), Counting({})}), "out of range"));
  }
  EXPECT_TRUE(FailsWith(RunOp("Gather", {Counting({0}), IntList({0})}), "out of range"));
}

TEST(ScatterElements, ReducesRepeatedIndices) {
  const auto scatter = [](const char* reduction) {
    return RunOp("ScatterElements", {Counting({3}), IntList({1, -2}), FloatList({5, 0.5})},
                 {{"reduction", reduction}});
  };
  EXPECT_TRUE(Gives(scatter("none"), FloatList({1, 0.5, 3})));
  EXPECT_TRUE(Gives(scatter("add"), FloatList({1, 7.5, 3})));
  EXPECT_TRUE(Gives(scatter("mul"), FloatList({1, 5, 3})));
  EXPECT_TRUE(Gives(scatter("max"), FloatList({1, 5, 3})));
  EXPECT_TRUE(Gives(scatter("min"), FloatList({1, 0.5, 3})));
}

TEST(ScatterND, WritesSlices) {
  const Tensor x = Counting({3, 2});
  EXPECT_TRUE(Gives(RunOp("ScatterND", {x, Int64s({2, 1}, {2, 0}), Floats({2, 2}, {7, 8, 9, 0})}),
                    Floats({3, 2}, {9, 0, 3, 4, 7, 8})));
  EXPECT_TRUE(Gives(RunOp("ScatterND", {x, Int64s({0, 1}, {}), Counting({0, 2})}), x));
  EXPECT_TRUE(Gives(RunOp("ScatterND", {IntList({kLargestInt}), IntList({0}), Int64s({}, {1})},
                          {{"reduction", "add"}}),
                    IntList({kSmallestInt})));
  EXPECT_TRUE(FailsWith(RunOp("ScatterND", {x, Int64s({1, 1}, {0}), Counting({1, 3})}), "updates"));
}

TEST(TensorScatter, WritesRowsAtEachEntrysStart) {
  const Tensor cache = Counting({2, 3, 1});
  const Tensor rows = Floats({2, 2, 1}, {7, 8, 9, 10});
  EXPECT_TRUE(Gives(RunOp("TensorScatter", {cache, rows}), Floats({2, 3, 1}, {7, 8, 3, 9, 10, 6})));
  EXPECT_TRUE(Gives(RunOp("TensorScatter", {cache, rows, IntList({1, 0})}),
                    Floats({2, 3, 1}, {1, 7, 8, 9, 10, 6})));
  EXPECT_TRUE(Gives(RunOp("TensorScatter", {cache, rows, IntList({5})}, {{"circular", 1}}),
                    Floats({2, 3, 1}, {8, 2, 7, 10, 5, 9})));
  EXPECT_TRUE(
      Gives(RunOp("TensorScatter", {Counting({3, 2}), Floats({1, 2}, {8, 9}), IntList({2, 0})},
                  {{"axis", 0}, {"batch_axis", 1}}),
            Floats({3, 2}, {1, 9, 3, 4, 8, 6})));
  for (const int64_t start : {int64_t{-1}, int64_t{2}, kLargestInt, kSmallestInt}) {
    EXPECT_TRUE(FailsWith(RunOp("TensorScatter", {cache, rows, IntList({0, start})}), "not fit"));
  }
  EXPECT_TRUE(FailsWith(RunOp("TensorScatter", {cache, rows, IntList({0, 0, 0})}), "start"));
  EXPECT_TRUE(FailsWith(RunOp("TensorScatter", {cache, Counting({2, 4, 1})}), "not fit"));
  EXPECT_TRUE(FailsWith(RunOp("TensorScatter", {cache, Counting({1, 2, 1})}), "the update"));
}

TEST(TensorScatter, ExtendsTheCacheWithZeros) {
  const Tensor rows = Floats({2, 1, 1}, {8, 9});
  const auto extended = [&](int64_t old_length, int64_t start, int64_t length) {
    return RunOp("TensorScatter",
                 {Counting({2, old_length, 1}), rows, IntList({start, 0}), IntList({length})});
  };
  EXPECT_TRUE(Gives(extended(1, 1, 3), Floats({2, 3, 1}, {1, 8, 0, 9, 0, 0})));
  EXPECT_TRUE(Gives(extended(0, 0, 3), Floats({2, 3, 1}, {8, 0, 0, 9, 0, 0})));
  EXPECT_TRUE(Gives(extended(3, 2, 1), Floats({2, 3, 1}, {1, 2, 8, 9, 5, 6})));
  EXPECT_TRUE(FailsWith(extended(1, 2, 3), "would leave a gap"));
}

TEST(ReverseSequence, ReversesEachPrefix) {
  const Tensor x = Counting({3, 2});
  EXPECT_TRUE(
      Gives(RunOp("ReverseSequence", {x, IntList({3, 2})}), Floats({3, 2}, {5, 4, 3, 2, 1, 6})));
  EXPECT_TRUE(Gives(
      RunOp("ReverseSequence", {x, IntList({0, 1, 2})}, {{"batch_axis", 0}, {"time_axis", 1}}),
      Floats({3, 2}, {1, 2, 3, 4, 6, 5})));
  EXPECT_TRUE(FailsWith(RunOp("ReverseSequence", {x, IntList({4, 0})}), "not in 0..3"));
}

TEST(TopK, PrefersTheLowerIndexAndRanksNaNHighest) {
  const Tensor x = FloatList({1, 3, kNotANumber, 3, 1});
  const std::vector<Tensor> largest = Must(RunOpWithOutputs(2, "TopK", {x, IntList({3})}));
  EXPECT_TRUE(Near(largest[0], FloatList({kNotANumber, 3, 3})));
  EXPECT_EQ(largest[1], IntList({2, 1, 3}));
  EXPECT_EQ(Must(RunOpWithOutputs(2, "TopK", {x, IntList({3})}, {{"largest", 0}}))[1],
            IntList({0, 4, 1}));
}

TEST(TopK, WorksAlongAnyAxisAndChecksK) {
  const Tensor x = Int64s({2, 2}, {kLargestInt - 1, 5, kLargestInt, 4});
  EXPECT_TRUE(
      Gives(RunOp("TopK", {x, IntList({1})}, {{"axis", 0}}), Int64s({1, 2}, {kLargestInt, 5})));
  EXPECT_TRUE(Gives(RunOp("TopK", {x, IntList({0})}), Int64s({2, 0}, {})));
  EXPECT_TRUE(FailsWith(RunOp("TopK", {x, IntList({3})}), "K is 3"));
  EXPECT_TRUE(FailsWith(RunOp("TopK", {x, IntList({-1})}), "K is -1"));
}

TEST(ConstantOfShape, TakesItsTypeFromTheValue) {
  EXPECT_TRUE(Gives(RunOp("ConstantOfShape", {IntList({})}), Floats({}, {0})));
  EXPECT_TRUE(Gives(RunOp("ConstantOfShape", {IntList({1, 2})}, {{"value", IntList({7})}}),
                    Int64s({1, 2}, {7, 7})));
  EXPECT_TRUE(FailsWith(RunOp("ConstantOfShape", {IntList({-1})}), "negative"));
  EXPECT_TRUE(
      FailsWith(RunOp("ConstantOfShape", {IntList({1})}, {{"value", IntList({})}}), "not one"));
}

TEST(Range, CountsInBothDirections) {
  const auto ints = [](int64_t start, int64_t limit, int64_t delta) {
    return RunOp("Range", {Int64s({}, {start}), Int64s({}, {limit}), Int64s({}, {delta})});
  };
  EXPECT_TRUE(Gives(ints(3, 9, 3), IntList({3, 6})));
  EXPECT_TRUE(Gives(ints(10, 5, -2), IntList({10, 8, 6})));
  EXPECT_TRUE(Gives(ints(5, 1, 1), IntList({})));
  EXPECT_TRUE(FailsWith(ints(0, 1, 0), "delta is 0"));
  EXPECT_TRUE(FailsWith(ints(kSmallestInt, kLargestInt, 1), "too long"));
  const auto floats = [](float limit) {
    return RunOp("Range", {Floats({}, {1}), Floats({}, {limit}), Floats({}, {0.5})});
  };
  EXPECT_TRUE(Gives(floats(2.1F), FloatList({1, 1.5, 2})));
  EXPECT_TRUE(FailsWith(floats(1e30F), "too long"));
  EXPECT_FALSE(floats(kNotANumber).ok());
}

TEST(OneHot, IgnoresIndicesOutOfRange) {
  const OpInputs inputs = {FloatList({0, -1, 2}), Floats({}, {2}), IntList({4, 9})};
  EXPECT_TRUE(Gives(RunOp("OneHot", inputs), Int64s({3, 2}, {9, 4, 4, 9, 4, 4})));
  EXPECT_TRUE(Gives(RunOp("OneHot", inputs, {{"axis", 0}}), Int64s({2, 3}, {9, 4, 4, 4, 9, 4})));
}

TEST(EyeLike, ShiftsTheDiagonal) {
  EXPECT_TRUE(Gives(RunOp("EyeLike", {Counting({2, 3})}, {{"k", 1}, {"dtype", 7}}),
                    Int64s({2, 3}, {0, 1, 0, 0, 0, 1})));
  EXPECT_TRUE(
      Gives(RunOp("EyeLike", {Counting({2, 1})}, {{"k", kLargestInt}}), Floats({2, 1}, {0, 0})));
  EXPECT_TRUE(FailsWith(RunOp("EyeLike", {Counting({2})}), "not a matrix"));
}

TEST(Trilu, KeepsOneSideOfEachMatrix) {
  const Tensor x = Counting({2, 2, 2});
  EXPECT_TRUE(Gives(RunOp("Trilu", {x}), Floats({2, 2, 2}, {1, 2, 0, 4, 5, 6, 0, 8})));
  EXPECT_TRUE(Gives(RunOp("Trilu", {x, Int64s({}, {-1})}, {{"upper", 0}}),
                    Floats({2, 2, 2}, {0, 0, 3, 0, 0, 0, 7, 0})));
  EXPECT_TRUE(Gives(RunOp("Trilu", {x, Int64s({}, {kLargestInt})}, {{"upper", 0}}), x));
}

TEST(MaxUnpool, CountsIndicesThroughTheOutput) {
  const Tensor x = Counting({1, 1, 2});
  const Attributes window = {{"kernel_shape", Dims{2}}, {"strides", Dims{2}}};
  EXPECT_TRUE(Gives(RunOp("MaxUnpool", {x, Int64s({1, 1, 2}, {1, 2})}, window),
                    Floats({1, 1, 4}, {0, 1, 2, 0})));
  const Tensor far = Int64s({1, 1, 2}, {1, 4});
  EXPECT_TRUE(Gives(RunOp("MaxUnpool", {x, far, IntList({1, 1, 5})}, window),
                    Floats({1, 1, 5}, {0, 1, 0, 0, 2})));
  EXPECT_TRUE(FailsWith(RunOp("MaxUnpool", {x, far}, window), "outside"));
}

TEST(Col2Im, SumsOverlappingBlocks) {
  const Tensor x = Counting({1, 2, 3});
  EXPECT_TRUE(Gives(RunOp("Col2Im", {x, IntList({1, 4}), IntList({1, 2})}),
                    Floats({1, 1, 1, 4}, {1, 6, 8, 6})));
  EXPECT_TRUE(Gives(RunOp("Col2Im", {x, IntList({3}), IntList({2})},
                          {{"pads", Dims{1, 1}}, {"dilations", Dims{2}}}),
                    Floats({1, 1, 3}, {2, 7, 5})));
  EXPECT_TRUE(FailsWith(RunOp("Col2Im", {x, IntList({5}), IntList({2})}), "not 1x2x4"));
  EXPECT_TRUE(FailsWith(RunOp("Col2Im", {x, IntList({4}), IntList({2})}, {{"strides", Dims{0}}}),
                        "strides"));
}

}  // namespace
}  // namespace strop
