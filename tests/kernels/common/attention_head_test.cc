#include "kernels/common/attention_head.h"

#include <cmath>
#include <optional>

#include "gmock/gmock.h"

#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// Four query heads in two groups, three queries and five keys, with a depth of 1. The head under
// test is the second.
class AttentionHeadTest : public testing::Test {
 protected:
  void Start(Attributes attrs, int input = 0, const OpInputs& others = {}) {
    inputs_.resize(std::max(input, kAttentionMaskInput));
    inputs_.insert(inputs_.end(), others.begin(), others.end());
    attrs.Set("grouped", 1);
    problem_ = ProblemOn("Attention", inputs_, attrs);
    shape_ = AttentionShape::Of(problem_);
    pointers_.clear();
    for (const auto& each : inputs_) pointers_.push_back(each ? each->data() : nullptr);
    head_.emplace(KernelCall{problem_, pointers_, outputs_}, shape_, 1);
  }

  OpInputs inputs_ = {Counting({4, 3, 1}), Counting({2, 5, 1}), Counting({2, 5, 1})};
  std::array<float, 12> y_{};
  std::array<void*, 1> outputs_ = {y_.data()};
  Problem problem_;
  AttentionShape shape_;
  std::vector<const void*> pointers_;
  std::optional<AttentionHead> head_;
};

TEST_F(AttentionHeadTest, RowsTakeEachQueryForTheWholeGroup) {
  Start({{"interleaved", 1 << kInterleavedOutputBit}});
  std::vector<float> queries;
  for (int64_t row = 0; row < 4; ++row) queries.push_back(*head_->In(0, head_->QueryOf(row)));
  EXPECT_THAT(queries, ElementsAre(7, 10, 8, 11));
  EXPECT_THAT(head_->After(head_->QueryOf(1)), FieldsAre(1, 0, 0));
  EXPECT_EQ(*head_->k(2).data, 8);
  EXPECT_EQ(head_->y(head_->QueryOf(3)), &y_[7]);
}

TEST_F(AttentionHeadTest, KeysEndAtThePlaceOnlyIfLaterOnesAreLeftOut) {
  const OpInputs count_and_place = {Int64s({}, {4}), Int64s({}, {2})};
  Start({{"causal", 1}, {"window", 2}}, kAttentionKeyCountsInput, count_and_place);
  EXPECT_THAT(head_->KeysOf({0}), FieldsAre(1, 3));
  EXPECT_THAT(head_->KeysOf({2}), FieldsAre(3, 4));
  Start({{"causal", 1}, {"causal_fill", -5.0F}}, kAttentionKeyCountsInput, count_and_place);
  EXPECT_THAT(head_->KeysOf({0}), FieldsAre(0, 4));
  EXPECT_EQ(head_->FirstLaterKey({0}), 3);
}

TEST_F(AttentionHeadTest, FlagsZeroScoresAndWholeRows) {
  Start({}, kAttentionKeepsInput,
        {TensorOf(DataType::kBool, {5}, {0, 1, 0, 1, 0}),
         TensorOf(DataType::kBool, {3, 1}, {1, 0, 1})});
  std::vector<float> scores = {1, 2, 3, 4, 5};
  head_->ZeroUnlessKept({0}, {1, 4}, scores.data(), 2);
  EXPECT_THAT(scores, ElementsAre(1, 2, 0, 4, 5));
  EXPECT_EQ(head_->WeightFactor({0}, {0, 4}), 0.25);
  EXPECT_EQ(head_->WeightFactor({1}, {0, 4}), 0);
}

TEST_F(AttentionHeadTest, AnEmptySoftmaxIsNanUnlessCleared) {
  Start({});
  EXPECT_TRUE(std::isnan(head_->WeightFactor({0}, {})));
  Start({{"clears_nan", 1}});
  EXPECT_EQ(head_->WeightFactor({0}, {0, NAN}), 0);
  Start({{"clears_hidden", 1}}, kAttentionMaskInput, {Floats({3, 1}, {-INFINITY, 0, 0})});
  EXPECT_EQ(head_->WeightFactor({0}, {0, NAN}), 0);
  EXPECT_TRUE(std::isnan(head_->WeightFactor({1}, {0, NAN})));
  Start({{"clears_hidden", 1}, {"causal", 1}, {"causal_fill", -1.0F}}, kAttentionMaskInput,
        {Floats({3, 1}, {-INFINITY, 0, 0})});
  EXPECT_EQ(head_->WeightFactor({0}, {-1, 4}), 0);
}

TEST_F(AttentionHeadTest, ASinkJoinsTheTotal) {
  Start({}, kAttentionSinksInput, {Floats({4}, {0, 0, 1, 1 + std::log(2.0F)})});
  EXPECT_FLOAT_EQ(head_->WeightFactor({0, 0}, {1, 3}), 0.25);
  EXPECT_FLOAT_EQ(head_->WeightFactor({0, 1}, {1, 3}), 0.2F);
}

}  // namespace
}  // namespace strop
