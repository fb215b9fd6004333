#include <array>

#include "gmock/gmock.h"

#include "kernels/common/matrix_view.h"
#include "kernels/copy/copy_list.h"
#include "kernels/copy/layout_conversion.h"
#include "kernels/core/middle_axis.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

constexpr std::array<float, 6> kOneToSix = {1, 2, 3, 4, 5, 6};

TEST(StridedCopy, TransposesReversesAndRepeats) {
  std::array<float, 6> y{};
  CopyStrided(4, {2, 3}, kOneToSix.data(), {3, 1}, y.data(), {1, 2});
  EXPECT_THAT(y, ElementsAre(1, 4, 2, 5, 3, 6));
  CopyStrided(4, {2, 3}, &kOneToSix[5], {0, -2}, y.data(), {3, 1});
  EXPECT_THAT(y, ElementsAre(6, 4, 2, 6, 4, 2));
}

TEST(CopyList, RunsInOrderFromInputsZeroAndTheOutput) {
  const KernelDef def{.bind = [](const Problem& /*problem*/, Binder& binder) {
    const Dims dense = {1};
    CopyList copies(binder, DataType::kF32);
    copies.Add({2}, {0, 3, dense}, {0, 0, dense});
    copies.AddFill({1}, CopyList::kZero, {0, 2, dense});
    copies.Add({2}, {CopyList::kFirstOutput, 1, dense}, {0, 3, dense});
    return absl::OkStatus();
  }};
  const Problem problem = ProblemOn("Relu", {Tensor::Zeros(DataType::kF32, {6})});
  const CompiledKernel compiled;
  const Target target;
  BoundKernel bound;
  ASSERT_TRUE(Succeeds(bound.Bind(def, compiled, problem, target)));
  EXPECT_EQ(bound.phases().size(), 1);
  std::array<float, 6> y = {9, 9, 9, 9, 9, 9};
  ASSERT_TRUE(Succeeds(bound.Run({problem, {kOneToSix.data()}, {y.data()}})));
  EXPECT_THAT(y, ElementsAre(4, 5, 0, 5, 0, 9));
}

TEST(LayoutConversion, PutsChannelsLastOrInPaddedBlocks) {
  const Tensor plain = Floats({1, 3, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(LaidOut(plain, Layout::ChannelsLast(3)).ToDoubles(), ElementsAre(1, 3, 5, 2, 4, 6));
  const Tensor blocked = LaidOut(plain, Layout::Blocked(8));
  EXPECT_THAT(blocked.ToDoubles(), ElementsAre(1, 3, 5, 0, 0, 0, 0, 0, 2, 4, 6, 0, 0, 0, 0, 0));
  EXPECT_TRUE(Near(MadePlain(blocked, plain.dims(), Layout::Blocked(8)), plain));
}

TEST(MatrixView, StartsAtARowAndColumn) {
  EXPECT_EQ(*(MatrixView{kOneToSix.data(), 3, 1}.From(1, 1).data), 5);
  EXPECT_EQ(*(MatrixView{kOneToSix.data(), 1, 2}.From(1, 1).data), 4);
}

TEST(MiddleAxis, GathersTheAxesOnEitherSide) {
  const auto sizes = [](const MiddleAxis& shape) {
    return Dims{shape.outer, shape.size, shape.inner};
  };
  EXPECT_THAT(sizes(MiddleAxis::Of({2, 3, 5, 7}, -2)), ElementsAre(6, 5, 7));
  EXPECT_THAT(sizes(MiddleAxis::Of({2, 3, 5, 7}, 1, 3)), ElementsAre(2, 15, 7));
}

}  // namespace
}  // namespace strop
