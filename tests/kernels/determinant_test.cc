#include "tests/kernels/movement/helpers.h"

namespace strop {
namespace {

TEST(Det, PivotsAndFindsSingularMatrices) {
  EXPECT_TRUE(Gives(RunOp("Det", {Floats({3, 2, 2}, {1, 2, 3, 4, 0, 1, 1, 0, 1, 2, 2, 4})}),
                    FloatList({-2, -1, 0})));
  EXPECT_TRUE(Gives(RunOp("Det", {Floats({3, 3}, {0, 2, 1, 3, 0, 4, 5, 6, 0})}), Floats({}, {58})));
  EXPECT_TRUE(Gives(RunOp("Det", {Counting({0, 0})}), Floats({}, {1})));
  EXPECT_TRUE(FailsWith(RunOp("Det", {Counting({2, 3})}), "no square matrix"));
}

}  // namespace
}  // namespace strop
