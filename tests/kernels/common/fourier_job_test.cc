#include "kernels/common/fourier_job.h"

#include "gmock/gmock.h"

#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

Tensor SilentSignal(const Dims& dims) { return Tensor::Zeros(DataType::kF32, dims); }
Tensor ScalarInt(double value) { return Tensor::Scalar(DataType::kI64, value); }
Dims SizesOf(const FourierJob& job) {
  return {job.outer, job.inner, job.length, job.samples, job.results};
}

TEST(FourierJob, DftAlongAMiddleAxisIsPadded) {
  const FourierJob job = FourierJob::Of(ProblemOn(
      "DFT", {SilentSignal({2, 5, 3, 1}), ScalarInt(12), ScalarInt(1)}, {{"onesided", 1}}));
  EXPECT_THAT(SizesOf(job), ElementsAre(2, 3, 12, 5, 7));
  // Element [1, 4, 2] of [2, 5, 3] and of [2, 7, 3].
  EXPECT_EQ(job.input.At(1, 2, 4), 29);
  EXPECT_EQ(job.output.At(1, 2, 4), 35);
  EXPECT_FALSE(job.reads_complex || job.inverse || job.writes_real || job.has_window);
}

TEST(FourierJob, HalfASpectrumGivesARealSignal) {
  const FourierJob job = FourierJob::Of(
      ProblemOn("DFT", {SilentSignal({3, 5, 2})}, {{"inverse", 1}, {"onesided", 1}}));
  EXPECT_THAT(SizesOf(job), ElementsAre(3, 1, 8, 5, 8));
  EXPECT_TRUE(job.reads_complex && job.inverse && job.writes_real);
}

TEST(FourierJob, StftHasATransformForEachFrame) {
  // Frames of 8 start at 0, 3, 6, 9 and 12.
  const FourierJob job = FourierJob::Of(
      ProblemOn("STFT", {SilentSignal({2, 21, 1}), ScalarInt(3), SilentSignal({8})}));
  EXPECT_THAT(SizesOf(job), ElementsAre(2, 5, 8, 8, 5));
  EXPECT_EQ(job.input.At(1, 4, 2), 21 + 12 + 2);
  EXPECT_EQ(job.output.At(1, 4, 2), 25 + 20 + 2);
  EXPECT_TRUE(job.has_window);
}

}  // namespace
}  // namespace strop
