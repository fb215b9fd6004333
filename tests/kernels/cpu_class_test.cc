#include "kernels/core/cpu_class.h"

#include "gtest/gtest.h"

#include "kernels/core/processor.h"
#include "kernels/microkernels/dispatch.h"

namespace strop {
namespace {

// Its name has it run under every limit on the instruction set.
TEST(CpuClasses, DescribeTheRealMicrokernelsOf_simd) {
  if (!simd::HasMicrokernels()) GTEST_SKIP();
  const auto numbers = [] {
    std::string text;
    for (const simd::MicrokernelTable& ukernels : simd::MicrokernelTables()) {
      absl::StrAppend(&text, ukernels.lanes, " ", ukernels.gemm_int8_is_signed, " ",
                      VectorsPerSecond(ukernels));
      for (const auto& gemm : {ukernels.gemm_f32, ukernels.gemm_int16, ukernels.gemm_int8}) {
        absl::StrAppend(&text, ", ", gemm.max_nr_vectors, " ", gemm.rate, " ", gemm.run != nullptr);
      }
      text += "\n";
    }
    return text;
  };
  const std::string real = numbers();
  const CpuScope described({&ThisCpuClass(), SplitsWidestVectors()});
  EXPECT_EQ(numbers(), real);
}

}  // namespace
}  // namespace strop
