// The fast kernels where random samples do not reach: extreme values, long axes, shared memory.
#include <cmath>

#include "kernels/core/binder.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/registry.h"
#include "tests/kernels/math/checks.h"

namespace strop {
namespace {

constexpr float kHugeFloat = std::numeric_limits<float>::max();

// The cheapest one.
const KernelDef& EigenKernelFor(const Problem& problem) {
  return *Must(QuickestKernel(problem, Backend::kEigen, HostTarget())).def;
}

Tensor RunOnEigen(absl::string_view op, const std::vector<Tensor>& inputs,
                  const Attributes& attrs = {}) {
  const Problem problem = ProblemOn(op, {inputs.begin(), inputs.end()}, attrs);
  return Must(Evaluate(EigenKernelFor(problem), problem, inputs)).front();
}

testing::AssertionResult EigenAgrees(absl::string_view op, const std::vector<Tensor>& inputs,
                                     const Attributes& attrs = {}) {
  return Computes(op, {inputs.begin(), inputs.end()}, RunOnEigen(op, inputs, attrs), attrs);
}

// Both signs of: zero, infinity, ties, the edges of exp's range, and every magnitude.
Tensor ExtremeFloats(double ratio) {
  std::vector<float> values = {0,     0.5,   1,   2.5,     87.3,       88,
                               88.72, 88.73, 104, 8388609, kHugeFloat, kInf};
  // NOLINTNEXTLINE(bugprone-float-loop-counter): any points along the way will do.
  for (double x = std::numeric_limits<float>::denorm_min(); x < kHugeFloat; x *= ratio) {
    values.push_back(static_cast<float>(x));
  }
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  values.push_back(kNaN);
  return FloatList(values);
}

TEST(EigenMath, UnaryKernelsAgreeOverTheWholeRange) {
  const Tensor x = ExtremeFloats(1.02);
  for (const KernelDef& kernel : AllKernels()) {
    const OpDef& op = *FindOp(kernel.op);
    const bool unary = op.signature == "F -> F" || op.signature == "N -> N";
    if (kernel.backend == Backend::kEigen && op.elementwise && unary) {
      EXPECT_TRUE(EigenAgrees(op.name(), {x}));
    }
  }
  EXPECT_TRUE(EigenAgrees("Gelu", {x}, {{"approximate", "tanh"}}));
  for (const float exponent : {2.0F, 3.0F, 0.5F}) {
    EXPECT_TRUE(EigenAgrees("Pow", {x, FloatList({exponent})}));
  }
  for (const float bound : {-kInf, 1.0F, kInf, kNaN}) {
    EXPECT_TRUE(EigenAgrees("Clip", {x, FloatList({bound}), FloatList({-bound})}));
  }
}

TEST(EigenMath, ArithmeticAgreesOverTheWholeRange) {
  const Tensor row = ExtremeFloats(1000);
  const Tensor column = row.Reshaped({row.count(), 1});
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Min", "Max", "Pow"}) {
    EXPECT_TRUE(EigenAgrees(op, {row, column}));
  }
}

TEST(SimdMath, LongFunctionsAgreeOverTheWholeRange) {
  const auto check = [](absl::string_view op, const std::vector<Tensor>& inputs) {
    const Problem problem = ProblemOn(op, {inputs.begin(), inputs.end()});
    for (const KernelDef& kernel : KernelsFor(problem.op->id)) {
      if (kernel.backend != Backend::kSimd) continue;
      EXPECT_TRUE(Computes(op, {inputs.begin(), inputs.end()},
                           Must(Evaluate(kernel, problem, inputs)).front()));
    }
  };
  for (const char* op : {"Log", "Erf", "Sin", "Cos", "Softplus", "Mish", "Selu"})
    check(op, {ExtremeFloats(1.02)});
  const Tensor bases = ExtremeFloats(1.3);
  const Tensor exponents =
      FloatList({0, 1, -1, 2, 3, -3, 0.5F, -0.75F, 2.2F, 7.9F, -8, 30, 1e10F, kInf, -kInf, kNaN});
  check("Pow", {bases, exponents.Reshaped({exponents.count(), 1})});
}

TEST(EigenMath, ExponentialsVanishExactly) {
  const std::vector<double> powers = RunOnEigen("Exp", {FloatList({-kInf, -200, -95})}).ToDoubles();
  EXPECT_EQ(powers, (std::vector<double>{0, 0, std::exp(-95.0F)}));
  EXPECT_EQ(RunOnEigen("Softmax", {FloatList({0, -kInf, -10000})}), FloatList({1, 0, 0}));
}

TEST(EigenMath, SimplePowersTakeTheShortCut) {
  const Problem square = ProblemOn("Pow", {FloatList({1, 2}), FloatList({2})});
  EXPECT_EQ(EigenKernelFor(square).Name(), "eigen.Pow.simple");
}

TEST(EigenMath, LongSumsStayAccurate) {
  const Tensor x = Random(1).Uniform({1 << 20}, 1, 1.001);
  EXPECT_TRUE(EigenAgrees("ReduceSum", {x}));
  for (const int64_t columns : {2, 128}) {
    const Tensor matrix = x.Reshaped({x.count() / columns, columns});
    EXPECT_TRUE(EigenAgrees("ReduceMean", {matrix, Tensor::OfInts({0})}));
  }
}

TEST(EigenMath, StatisticsOfHugeNumbersDoNotOverflow) {
  for (const double low : {-kHugeFloat, kHugeFloat / 2}) {
    const Tensor x = Random(2).Uniform({40, 40}, low, kHugeFloat);
    const Tensor scale = Random(3).Uniform({40});
    for (const int64_t axis : {0, 1}) {
      EXPECT_TRUE(EigenAgrees("ReduceMean", {x, Tensor::OfInts({axis})}));
      EXPECT_TRUE(EigenAgrees("Softmax", {x}, {{"axis", axis}}));
      EXPECT_TRUE(EigenAgrees("LogSoftmax", {x}, {{"axis", axis}}));
    }
    EXPECT_TRUE(EigenAgrees("LayerNormalization", {x, scale}));
    EXPECT_TRUE(EigenAgrees("RMSNormalization", {x, scale}));
  }
}

TEST(EigenMath, AConstantRowNormalizesToZero) {
  const Tensor x = FloatList(std::vector<float>(771, 12345.678F));
  EXPECT_EQ(RunOnEigen("LayerNormalization", {x, x}, {{"epsilon", 1e-12F}}),
            Tensor::Zeros(DataType::kF32, x.dims()));
}

TEST(EigenMath, ResultsDoNotDependOnTheThreadCount) {
  const Tensor x = Random(4).Uniform({1001, 37}, -5, 5);
  for (const char* op : {"Gelu", "Sin", "Softmax"}) {
    const Tensor alone = RunOnEigen(op, {x});
    const ThreadScope threads(3);
    EXPECT_EQ(RunOnEigen(op, {x}), alone) << op;
  }
}

TEST(Elementwise, TheOutputMayBeAnyInput) {
  Random random(5);
  const std::vector<Tensor> inputs = {random.Uniform({700, 3}), random.Uniform({3}),
                                      random.Uniform({700, 3})};
  const Problem problem = ProblemOn("Sum", {inputs.begin(), inputs.end()});
  for (const KernelDef* def : {ReferenceKernel(op::kSum), &EigenKernelFor(problem)}) {
    for (const int shared : {0, 2}) {
      Tensor memory = TensorOf(DataType::kF32, {700, 3}, inputs[shared].ToDoubles());
      std::vector<const void*> sources = {inputs[0].data(), inputs[1].data(), inputs[2].data()};
      sources[shared] = memory.data();
      WeightCache weights;
      const CompiledKernel compiled = Must(def->Compile(problem, HostTarget(), weights));
      BoundKernel bound;
      ASSERT_TRUE(Succeeds(bound.Bind(*def, compiled, problem, HostTarget())));
      const std::shared_ptr<std::byte> scratch = AllocateAligned(bound.scratch_bytes());
      ASSERT_TRUE(Succeeds(bound.Run({problem, sources, {memory.mutable_data()}, scratch.get()})));
      EXPECT_TRUE(Computes("Sum", {inputs.begin(), inputs.end()}, memory)) << def->Name();
    }
  }
}

}  // namespace
}  // namespace strop
