// Embedding rewrites: one-hot GEMMs, and arithmetic folded into tables.
#include <cmath>

#include "tests/optimizer/pass_test.h"

namespace strop {
namespace {

using testing::HasSubstr;

class LookUpRows : public PassTest {
 protected:
  // Two of the ids are out of range.
  Value* Ids() { return InputWith(Int64s({5, 1}, {2, 0, -1, 3, 1})); }
  Value* OneHot(Value* ids, const Dims& classes = {0, 1, 2}) {
    return Op("Cast", {Op("Equal", {ids, Ints(classes)})},
              {{"to", static_cast<int>(DataType::kF32)}});
  }
  Value* Rows() { return Op("Gather", {Weights({3, 4}), InputWith(Int64s({4}, {2, 0, -1, 1}))}); }
};

TEST_F(LookUpRows, InPlaceOfAOneHotGemmWithItsBiasAndActivation) {
  Value* y = Op("Add", {Op("MatMul", {OneHot(Ids()), Weights({3, 4})}), Weights({1, 4})});
  EXPECT_EQ(Optimized(Op("Gelu", {y})), "Squeeze GreaterOrEqual Less And Where Gather");
}

TEST_F(LookUpRows, NotForOtherClassesOrSeveralIdsInARow) {
  Output(Op("MatMul", {OneHot(Ids(), {1, 2, 3}), Weights({3, 4})}));
  Value* several = InputWith(Int64s({1, 3}, {0, 1, 0}));
  EXPECT_EQ(Optimized(Op("MatMul", {OneHot(several), Weights({3, 4})})),
            "Equal Cast MatMul Equal Cast MatMul");
  EXPECT_THAT(Declined("look-up-rows"), HasSubstr("an id of its own"));
}

TEST_F(LookUpRows, NotInATableWhoseInfinityAZeroWouldTurnIntoNaN) {
  Value* table = Fixed(Floats({3, 1}, {1, HUGE_VALF, 2}));
  EXPECT_EQ(Optimized(Op("MatMul", {OneHot(Ids()), table})), "Equal Cast MatMul");
  EXPECT_THAT(Declined("look-up-rows"), HasSubstr("not finite"));
}

TEST_F(LookUpRows, TakeAScaleButNoConstantPerPlace) {
  EXPECT_EQ(Optimized(Op("Add", {Op("Mul", {Scalar(2), Rows()}), Weights({4, 1})})), "Gather Add");
  EXPECT_THAT(Declined("look-up-rows"), HasSubstr("from row to row"));
}

}  // namespace
}  // namespace strop
