// Attention and rotary embedding, on values worked out by hand.
#include "schema/ops/attention.h"

#include <cmath>
#include <limits>

#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

constexpr float kPoison = std::numeric_limits<float>::quiet_NaN();

TEST(Attention, WeighsValuesByTheSoftmaxOfScores) {
  // The scores are 0 and ln 3, so the weights 1/4 and 3/4.
  const Tensor q = Floats({1, 2}, {1, 1});
  const Tensor k = Floats({2, 2}, {1, -1, 1, 1});
  const Tensor v = Floats({2, 2}, {4, 8, 0, 4});
  const Attributes scale = {{"scale", std::log(3.0F) / 2}};
  EXPECT_TRUE(Gives(RunOp("Attention", {q, k, v}, scale), Floats({1, 2}, {1, 5})));
  EXPECT_TRUE(Gives(RunOp("Attention", {q, k, v, FloatList({std::log(3.0F), 0})}, scale),
                    Floats({1, 2}, {2, 6})));
}

TEST(Attention, CausalQueriesSeeKeysUpToTheirOwnPlace) {
  const auto run = [](int64_t queries) {
    return RunOp("Attention",
                 {Tensor::Zeros(DataType::kF32, {queries, 1}), Counting({3, 1}), Counting({3, 1})},
                 {{"causal", 1}});
  };
  EXPECT_TRUE(Gives(run(2), Floats({2, 1}, {1, 1.5})));
  EXPECT_TRUE(Gives(run(4), Floats({4, 1}, {1, 1.5, 2, 2})));
}

TEST(Attention, LaterKeysAreLeftOutFilledOrBiased) {
  // The first query's scores are 0 and 20,000.
  const auto run = [](const char* attribute) {
    Attributes attrs = {{"causal", 1}};
    if (attribute != nullptr) attrs.Set(attribute, -1e4F);
    return RunOp("Attention", {Counting({1, 1}), Floats({2, 1}, {0, 2e4}), Counting({2, 1})},
                 attrs);
  };
  EXPECT_TRUE(Gives(run(nullptr), Floats({1, 1}, {1})));
  EXPECT_TRUE(Gives(run("causal_fill"), Floats({1, 1}, {1})));
  EXPECT_TRUE(Gives(run("causal_bias"), Floats({1, 1}, {2})));
}

TEST(Attention, AHugeMaskSwallowsTheScoresAsInFloat32) {
  const Tensor column = Counting({2, 1});
  EXPECT_TRUE(Gives(RunOp("Attention", {Counting({1, 1}), column, column, FloatList({-1e9})}),
                    Floats({1, 1}, {1.5})));
}

TEST(Attention, BroadcastsLeadingAxesAndRefusesMisfits) {
  EXPECT_TRUE(
      Gives(RunOp("Attention", {Counting({1, 1}), Counting({1, 1, 1}), Counting({2, 1, 1})}),
            Counting({2, 1, 1})));
  const Tensor x = Counting({2, 3});
  EXPECT_TRUE(FailsWith(RunOp("Attention", {x, Counting({2, 4}), x}), "do not fit together"));
  EXPECT_TRUE(FailsWith(RunOp("Attention", {x, x, Counting({3, 3})}), "do not fit together"));
  EXPECT_TRUE(FailsWith(RunOp("Attention", {x, x, x, x}), "the mask"));
  EXPECT_TRUE(FailsWith(RunOp("Attention", {x, x, x}, {{"interleaved", 2}}), "too few axes"));
  EXPECT_TRUE(FailsWith(RunOp("Attention", {x, x, x}, {{"interleaved", 8}}), "no heads"));
}

// All scores are 0, so each query gives the mean of the values that it sees. `others` are the
// inputs from `input` on.
absl::StatusOr<Tensor> RunMeans(const Dims& queries, const Tensor& values, const Attributes& attrs,
                                int input = 0, const OpInputs& others = {}) {
  OpInputs inputs = {Tensor::Zeros(DataType::kF32, queries), values, values};
  if (!others.empty()) inputs.resize(input);
  inputs.insert(inputs.end(), others.begin(), others.end());
  return RunOp("Attention", inputs, attrs);
}

TEST(Attention, GroupsShareConsecutiveHeads) {
  EXPECT_TRUE(Gives(RunMeans({4, 1, 1}, Counting({2, 1, 1}), {{"grouped", 1}}),
                    Floats({4, 1, 1}, {1, 1, 2, 2})));
  EXPECT_TRUE(FailsWith(RunMeans({4, 1, 1}, Counting({3, 1, 1}), {{"grouped", 1}}), "do not fit"));
  EXPECT_TRUE(FailsWith(RunMeans({4, 1, 1}, Counting({2, 1, 1}), {}), "do not broadcast"));
}

TEST(Attention, KeysPastTheCountAreLeftOut) {
  const Tensor values = Floats({3, 1, 3, 1}, {1, 3, kPoison, 5, 6, 10, kPoison, kPoison, kPoison});
  const auto run = [&](const Dims& counts) {
    return RunMeans({3, 1, 1, 1}, values, {}, kAttentionKeyCountsInput, {Tensor::OfInts(counts)});
  };
  EXPECT_TRUE(Gives(run({2, 3, 0}), Floats({3, 1, 1, 1}, {2, 7, 0})));
  EXPECT_TRUE(FailsWith(run({2, 4, 0}), "has 4 keys, but the keys and masks hold 3"));
  EXPECT_TRUE(FailsWith(run({-1, 0, 0}), "has -1 keys"));
}

TEST(Attention, AMaskNeedReachOnlyTheKeyCount) {
  const auto run = [](int64_t count) {
    return RunMeans({1, 1}, Counting({4, 1}), {}, kAttentionMaskInput,
                    {FloatList({0, std::log(3.0F)}), {}, {}, {}, Int64s({}, {count})});
  };
  EXPECT_TRUE(Gives(run(2), Floats({1, 1}, {1.75})));
  EXPECT_TRUE(FailsWith(run(3), "masks hold 2"));
}

TEST(Attention, TheWindowEndsAtTheQuerysPlace) {
  const auto run = [](int64_t first, const Attributes& attrs) {
    return RunMeans({3, 1}, Counting({5, 1}), attrs, kAttentionFirstPlacesInput,
                    {Int64s({}, {first})});
  };
  EXPECT_TRUE(Gives(run(2, {{"causal", 1}}), Floats({3, 1}, {2, 2.5, 3})));
  EXPECT_TRUE(Gives(run(2, {{"causal", 1}, {"window", 2}}), Floats({3, 1}, {2.5, 3.5, 4.5})));
  EXPECT_TRUE(Gives(run(2, {{"window", 2}}), Floats({3, 1}, {3.5, 4, 4.5})));
  EXPECT_TRUE(Gives(run(-1, {{"causal", 1}}), Floats({3, 1}, {0, 1, 1.5})));
  EXPECT_TRUE(FailsWith(run(0, {{"window", 0}}), "must be positive"));
  EXPECT_TRUE(FailsWith(run(int64_t{1} << 60, {}), "out of range"));
}

TEST(Attention, ASinkTakesItsShareOfTheWeights) {
  EXPECT_TRUE(Gives(RunMeans({2, 1, 1}, Floats({2, 1}, {4, 8}), {}, kAttentionSinksInput,
                             {FloatList({0, std::log(2.0F)})}),
                    Floats({2, 1, 1}, {4, 3})));
}

TEST(Attention, TheSoftcapComesBeforeTheMask) {
  // The scores become ln 3 and -ln 3, and the mask takes the second to 0.
  const float cap = std::log(3.0F);
  EXPECT_TRUE(Gives(RunOp("Attention",
                          {Counting({1, 1}), Floats({2, 1}, {1e3, -1e3}), Floats({2, 1}, {4, 8}),
                           FloatList({0, cap})},
                          {{"softcap", cap}}),
                    Floats({1, 1}, {5})));
}

TEST(Attention, KeysAndValuesMayBeTransposed) {
  const Tensor k = Floats({2, 2}, {1, 1, -1, 1});
  const Tensor v = Floats({3, 2}, {4, 0, 8, 4, 0, 0});
  EXPECT_TRUE(Gives(RunOp("Attention", {Floats({1, 2}, {1, 1}), k, v},
                          {{"scale", std::log(3.0F) / 2}, {"transposed", 6}}),
                    Floats({1, 3}, {1, 5, 0})));
  EXPECT_TRUE(
      FailsWith(RunOp("Attention", {k, k, k}, {{"transposed", 1}}), "only keys and values"));
}

TEST(Attention, ValuesMayBeStackedAfterTheKeys) {
  EXPECT_TRUE(
      Gives(RunMeans({1, 1}, Counting({2, 2, 1}), {{"stacked", 1}}), Floats({1, 1}, {3.5})));
  EXPECT_TRUE(FailsWith(RunMeans({1, 1}, Counting({1, 2, 1}), {{"stacked", 1}}), "does not stack"));
}

TEST(RotaryEmbedding, TurnsPairsAndCopiesTheRest) {
  // The first pair turns by a quarter, and the second by a half.
  const OpInputs inputs = {Counting({5}), FloatList({0, -1}), FloatList({1, 0})};
  EXPECT_TRUE(Gives(RunOp("RotaryEmbedding", inputs), FloatList({-3, -2, 1, -4, 5})));
  EXPECT_TRUE(
      Gives(RunOp("RotaryEmbedding", inputs, {{"interleaved", 1}}), FloatList({-2, 1, -3, -4, 5})));
  EXPECT_TRUE(
      Gives(RunOp("RotaryEmbedding", inputs, {{"per_element", 1}}), FloatList({-2, -2, 3, 4, 5})));
}

TEST(RotaryEmbedding, LooksUpAndChecksPositions) {
  const auto run = [](const Dims& positions, int64_t depth = 2) {
    return RunOp("RotaryEmbedding", {Counting({2, depth}), Floats({2, 1}, {1, 0}),
                                     Floats({2, 1}, {0, 1}), Tensor::OfInts(positions)});
  };
  EXPECT_TRUE(Gives(run({1, 0}), Floats({2, 2}, {-2, 1, 3, 4})));
  EXPECT_TRUE(FailsWith(run({0, 2}), "the position 2 is outside the table of 2"));
  EXPECT_TRUE(FailsWith(run({-1, 0}), "the position -1"));
  EXPECT_TRUE(FailsWith(run({0, 0}, 1), "cannot turn 2 of 1"));
}

}  // namespace
}  // namespace strop
