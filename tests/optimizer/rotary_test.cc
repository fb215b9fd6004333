// Rotary embeddings as exporters decompose them, and near misses.
#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;
using testing::Not;

class RecognizeRotary : public PassTest {
 protected:
  Value* Part(int64_t begin, int64_t end, int64_t step = 1) {
    return Op("Slice", {x_, Ints({begin}), Ints({end}), Ints({-1}), Ints({step})});
  }
  Value* Joined(Value* a, Value* b) { return Op("Concat", {a, b}, {{"axis", -1}}); }
  // Nothing says that their dynamic dimensions are those of x.
  Value* Angles(int64_t count) { return Op("Mul", {positions_, Input({count})}); }
  Value* WithRotatedHalf(Value* a, Value* b, int64_t angles = 6) {
    Value* rotated = Op("Mul", {Joined(Op("Neg", {b}), a), Angles(angles)});
    return Op("Add", {Op("Mul", {Angles(angles), x_}), rotated});
  }
  Value* FromHalves(Value* cos, Value* sin, Value* second_sin) {
    Value* a = Part(0, 3);
    Value* b = Part(3, 6);
    return Joined(Op("Sub", {Op("Mul", {a, cos}), Op("Mul", {b, sin})}),
                  Op("Add", {Op("Mul", {second_sin, a}), Op("Mul", {b, cos})}));
  }

  Value* positions_ = DynamicInput({-2, 1, -4, 1});
  Value* x_ = DynamicInput({-2, 3, -4, 6});
};

TEST_F(RecognizeRotary, WithARotatedHalf) {
  EXPECT_EQ(Optimized(WithRotatedHalf(Part(0, 3), Part(-3, 1000))), "Mul Mul RotaryEmbedding");
}

TEST_F(RecognizeRotary, FromTwoHalves) {
  Value* sin = Angles(3);
  EXPECT_EQ(Optimized(FromHalves(Angles(3), sin, sin)), "Mul Mul RotaryEmbedding");
}

TEST_F(RecognizeRotary, NotWithOtherParts) {
  Output(WithRotatedHalf(Part(3, 6), Part(0, 3)));
  Output(WithRotatedHalf(Part(0, 6, 2), Part(3, 6)));
  EXPECT_THAT(Optimized(WithRotatedHalf(Part(0, 3), Part(2, 5))), Not(HasSubstr("Rotary")));
}

TEST_F(RecognizeRotary, NotWithTwoSines) {
  EXPECT_THAT(Optimized(FromHalves(Angles(3), Angles(3), Angles(3))), Not(HasSubstr("Rotary")));
}

TEST_F(RecognizeRotary, NotWithOneAngleForTheRow) {
  EXPECT_THAT(Optimized(WithRotatedHalf(Part(0, 3), Part(3, 6), 1)), Not(HasSubstr("Rotary")));
  EXPECT_THAT(Declined("recognize-rotary"), HasSubstr("for each pair"));
}

class ProductWithZero : public PassTest {};

TEST_F(ProductWithZero, IsZeroForAnIntegerButNotForAFloat) {
  Value* zero = Op("Mul", {InputWith(Int64s({}, {7})), Fixed(Int64s({}, {0}))});
  Output(
      Op("Add", {Input({3}), Op("Cast", {zero}, {{"to", static_cast<int64_t>(DataType::kF32)}})}));
  EXPECT_THAT(Optimized(Op("Mul", {Input({1}), Scalar(0)})),
              testing::AllOf(HasSubstr("Mul"), Not(HasSubstr("Cast"))));
}

}  // namespace
}  // namespace strop
