#include "kernels/common/attention_head.h"

#include <array>
#include <cmath>

#include "gmock/gmock.h"

#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

// Two queries and three keys, with a depth of 9: one step of the vector loops, and a remainder.
class AttentionHeadTest : public testing::Test {
 protected:
  static Tensor Filled(int64_t rows, float value) {
    return Floats({rows, 9}, std::vector(rows * 9, value));
  }

  void Start(const Attributes& attrs, const OpInputs& masks = {}) {
    inputs_.resize(3);
    inputs_.insert(inputs_.end(), masks.begin(), masks.end());
    problem_ = ProblemOn("Attention", inputs_, attrs);
    shape_ = AttentionShape::Of(problem_);
    pointers_.clear();
    for (const auto& input : inputs_) pointers_.push_back(input ? input->data() : nullptr);
    head_.emplace(call_.emplace(KernelCall{problem_, pointers_}), shape_, 0);
    block_ = head_->Block(0, 2, buffer_.data());
  }

  // What the softmax is given for the scores 1, 2 and 3.
  std::vector<float> Masked(int64_t query) const {
    std::vector<float> scores = {1, 2, 3};
    head_->Weigh(block_, query, scores.data(), [&](PendingScaling pending, int64_t count) {
      pending.Apply(scores.data(), count);
    });
    scores.resize(block_.keys);
    return scores;
  }

  OpInputs inputs_ = {Filled(2, 1), Filled(3, 2), Filled(3, 1)};
  Problem problem_;
  AttentionShape shape_;
  std::vector<const void*> pointers_;
  std::optional<KernelCall> call_;
  std::optional<AttentionHead> head_;
  std::array<float, 18> buffer_{};
  QueryBlock block_;
};

TEST_F(AttentionHeadTest, ScalesThenAddsBothMasks) {
  Start({{"query_scale", 0.5F}, {"scale", 2.0F}},
        {Floats({2, 3}, {10, 20, 30, 40, 50, 60}), Floats({2, 1}, {100, 200})});
  EXPECT_EQ(*block_.q.From(1, 8).data, 0.5);
  EXPECT_THAT(Masked(0), ElementsAre(112, 124, 136));
  EXPECT_THAT(Masked(1), ElementsAre(242, 254, 266));
}

TEST_F(AttentionHeadTest, FlagsZeroScoresAndWholeRows) {
  Start({{"scale", 1.0F}},
        {Floats({1, 3}, {10, 10, 10}), std::nullopt, TensorOf(DataType::kBool, {1, 3}, {1, 0, 1}),
         TensorOf(DataType::kBool, {2, 1}, {1, 0})});
  EXPECT_THAT(Masked(0), ElementsAre(11, 10, 13));
  EXPECT_THAT(Masked(1), ElementsAre(0, 0, 0));
}

TEST_F(AttentionHeadTest, CausalityLeavesOutFillsOrBiasesTheLaterKeys) {
  Start({{"scale", 2.0F}, {"causal", 1}});
  EXPECT_THAT(Masked(0), ElementsAre(2, 0));
  EXPECT_THAT(Masked(1), ElementsAre(2, 4));
  Start({{"scale", 2.0F}, {"causal", 1}, {"causal_fill", -5.0F}});
  EXPECT_THAT(Masked(0), ElementsAre(2, -5, -5));
  Start({{"scale", 2.0F}, {"causal", 1}, {"causal_bias", -5.0F}});
  EXPECT_THAT(Masked(1), ElementsAre(2, 4, 1));
}

TEST_F(AttentionHeadTest, SkipsLaterKeysOnlyIfTheirWeightsMustVanish) {
  const auto skips = [&](float fill) {
    Start({{"scale", 1.0F}, {"causal", 1}, {"causal_fill", fill}});
    return block_.skips_later_keys;
  };
  // |q| |k| is 3 * 6, so the fill must be below -(128 + 2 * 18 * 1.1) = -167.6.
  EXPECT_TRUE(skips(-168));
  EXPECT_FALSE(skips(-167));
  // Zero times an infinite value is NaN.
  inputs_[2] = Filled(3, INFINITY);
  EXPECT_FALSE(skips(-1e9));
}

}  // namespace
}  // namespace strop
