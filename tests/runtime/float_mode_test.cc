#include <algorithm>
#include <cfenv>

#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class FloatModes : public testing::TestWithParam<Backend>, public TestGraph {};

TEST_P(FloatModes, SubnormalsAreZeroOnEveryThreadAndTheCallersModeStays) {
  const Dims dims = {1, 32, 64, 64};
  Output(Op("Conv",
            {Input(dims), graph().AddConstant(Floats({32, 32, 1, 1}, std::vector(1024, 1e-21F)))}));
  Executor executor(Compile(graph(), {.backend = GetParam()}), 2);
  const Tensor tiny = Floats(dims, std::vector(ElementCount(dims), 1e-21F));

  std::fesetround(FE_UPWARD);
  const std::vector<Tensor> outputs = Must(Execute(executor, {tiny}));
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);

  EXPECT_EQ(rounding, FE_UPWARD);
  EXPECT_EQ(std::ranges::max(outputs[0].ToDoubles()), 0);
  const volatile float small = 1e-21F;
  EXPECT_GT(small * small, 0);
}

INSTANTIATE_TEST_SUITE_P(Backends, FloatModes,
                         testing::Values(Backend::kEigen, Backend::kOneDnn, Backend::kSimd));

}  // namespace
}  // namespace strop
