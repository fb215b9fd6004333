// Every kernel of Cast rounds alike, for numbers of every size and for NaN.
#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "schema/ops/math/elementwise.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

void ExpectEveryKernelAgrees(const Tensor& x, DataType to) {
  Graph graph;
  const Sample sample{.inputs = {x}, .attrs = AttributesOf(CastParams{.to = to})};
  const Problem problem = Problem::Of(AddSampleNode(graph, "Cast", sample));
  const Tensor expected = Must(Evaluate(*ReferenceKernel(op::kCast), problem, {x})).front();
  for (const KernelDef& kernel : KernelsFor(op::kCast)) {
    if (!kernel.Estimate(problem, HostTarget()).ok()) continue;
    const Tensor actual = Must(Evaluate(kernel, problem, {x})).front();
    EXPECT_TRUE(Near(actual, expected, 0))
        << kernel.Name() << " from " << NameOf(x.type()) << " to " << NameOf(to);
  }
}

TEST(CastKernels, WidenEveryNumberOfSixteenBits) {
  for (const DataType type : {DataType::kF16, DataType::kBF16}) {
    Tensor x = Tensor::Allocate(type, {1 << 16});
    for (int i = 0; i < 1 << 16; ++i) reinterpret_cast<uint16_t*>(x.mutable_data())[i] = i;
    ExpectEveryKernelAgrees(x, DataType::kF32);
  }
}

TEST(CastKernels, NarrowTiesAndTheirNeighboursAtEveryExponent) {
  // Ties of f16 and of bf16 are multiples of 2^12 in a float's bits. The last steps reach NaN.
  std::vector<float> numbers;
  for (const uint32_t sign : {0U, 1U << 31}) {
    for (uint32_t bits = 0; bits < 1U << 31; bits += 61 << 12) {
      for (const uint32_t near : {bits - 1, bits, bits + 1})
        numbers.push_back(std::bit_cast<float>(near | sign));
    }
  }
  using enum DataType;
  for (const DataType to : {kBool, kU8, kI8, kI32, kF16, kBF16}) {
    ExpectEveryKernelAgrees(Floats({std::ssize(numbers)}, numbers), to);
  }
}

}  // namespace
}  // namespace strop
