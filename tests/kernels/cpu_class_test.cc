#include "kernels/core/cpu_class.h"

#include "gtest/gtest.h"

#include "kernels/core/processor.h"
#include "kernels/microkernels/dispatch.h"

namespace strop {
namespace {

// Its name has it run under every limit on the instruction set.
TEST(CpuClasses, DescribeTheRealUnitsOf_simd) {
  if (!simd::HasVectorUnit()) GTEST_SKIP();
  const auto numbers = [] {
    std::string text;
    for (const simd::VectorUnit& unit : simd::VectorUnits()) {
      absl::StrAppend(&text, unit.lanes, " ", unit.byte_product_is_signed, " ",
                      VectorsPerSecond(unit));
      for (const auto& loop : {unit.float_product, unit.int16_product, unit.byte_product}) {
        absl::StrAppend(&text, ", ", loop.most_vectors, " ", loop.rate, " ", loop.run != nullptr);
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
