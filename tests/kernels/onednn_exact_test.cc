// What the oneDNN back end computes by itself. Its bf16 kernels need AVX-512, but these parts do
// not.
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/parallel.h"
#include "kernels/onednn/exact/activation.h"
#include "kernels/onednn/exact/max_pool.h"
#include "schema/ops/activation.h"
#include "tests/kernels/math/checks.h"
#include "tests/kernels/samples.h"

namespace strop::onednn {
namespace {

Tensor EveryBFloat16() {
  Tensor numbers = Tensor::Allocate(DataType::kBF16, {1 << 16});
  auto* bits = static_cast<uint16_t*>(numbers.mutable_data());
  std::iota(bits, bits + numbers.count(), 0);
  return numbers;
}

// Phases that are bound outside any kernel of the registry.
class LoosePhases {
 public:
  LoosePhases(const Problem& problem, absl::FunctionRef<void(Binder&)> add) {
    using Adder = absl::FunctionRef<void(Binder&)>;
    const KernelDef def{.bind = [](const Problem& /*problem*/, Binder& binder) {
      binder.compiled<Adder>()(binder);
      return absl::OkStatus();
    }};
    compiled_.data = std::make_shared<Adder>(add);
    EXPECT_TRUE(Succeeds(bound_.Bind(def, compiled_, problem, target_)));
    scratch_ = AllocateAligned(bound_.scratch_bytes());
  }

  std::byte* scratch() const { return scratch_.get(); }
  void Run(const Problem& problem, const void* input, void* output) const {
    EXPECT_TRUE(Succeeds(bound_.Run({problem, {&input, 1}, {&output, 1}, scratch()})));
  }

 private:
  Target target_ = PresentTarget();
  CompiledKernel compiled_;
  BoundKernel bound_;
  std::shared_ptr<std::byte> scratch_;
};

// `sums` is laid out already.
Tensor Activated(const Activation& activation, const Operand& result, const Tensor& sums) {
  EXPECT_EQ(sums.type(), TypeOfSums(activation, result.type));
  const Problem problem{.outputs = {result}};
  const LoosePhases phases(problem, [&](Binder& binder) {
    AddActivationPhases(activation, result, binder.AddScratch(sums.bytes().size()), binder);
  });
  Tensor output = Tensor::Allocate(result.type, sums.dims());
  std::memcpy(sums.type() == result.type ? output.mutable_data() : phases.scratch(), sums.data(),
              sums.bytes().size());
  phases.Run(problem, nullptr, output.mutable_data());
  return output;
}

Tensor ByDefinition(const Activation& activation, DataType type, const Tensor& sums) {
  std::vector<double> values = sums.ToDoubles();
  for (double& value : values) value = activation.Apply(value);
  return TensorOf(type, sums.dims(), values);
}

TEST(Exact_onednn, ClampsEveryBFloat16) {
  using enum Activation::Kind;
  const Tensor sums = EveryBFloat16();
  const ThreadScope threads(3);
  for (const Activation& clamp : std::vector<Activation>{{kRelu},
                                                         {kClip, 0, 6},
                                                         {kClip, -0.3F, -0.1F},
                                                         {kClip, -kInf, 1},
                                                         {kClip, 2, 1},
                                                         {kClip, kNaN, kNaN}}) {
    EXPECT_TRUE(Near(Activated(clamp, {.type = DataType::kBF16, .dims = sums.dims()}, sums),
                     ByDefinition(clamp, DataType::kBF16, sums), 0))
        << clamp.alpha << " to " << clamp.beta;
  }
}

TEST(Exact_onednn, ActivatesInEveryTypeAndClearsSpareChannels) {
  const Dims dims = {2, 19, 15, 17};
  std::vector<double> values = Random(1).Uniform(dims, -9, 9).ToDoubles();
  std::ranges::copy(std::vector<double>{kNaN, kInf, -kInf, 3e38, -3e38, 1e20, -1e20, 89, -89},
                    values.end() - 9);
  const ThreadScope threads(2);
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::kGeluTanh); ++kind) {
    const Activation activation{static_cast<Activation::Kind>(kind), 0.25F, 0.5F};
    for (const DataType type : {DataType::kF32, DataType::kBF16}) {
      const Tensor sums = TensorOf(TypeOfSums(activation, type), dims, values);
      const Operand result{.type = type, .dims = dims, .layout = Layout::Blocked(16)};
      Tensor blocked = LaidOut(sums, result.layout);
      ElementWriter<double>(blocked.type(), blocked.mutable_data()).Set(blocked.count() - 1, kNaN);
      EXPECT_TRUE(Near(Activated(activation, result, blocked),
                       LaidOut(ByDefinition(activation, type, sums), result.layout),
                       type == DataType::kF32 ? 1e-5 : 0x1p-7))
          << "activation " << kind;
    }
  }
}

TEST(Exact_onednn, RoundsToBFloat16OnlyAfterTheActivation) {
  // Rounded first, the sum would be 256, and the result 0.
  const Activation shift{Activation::Kind::kHardSigmoid, 1, -256};
  EXPECT_TRUE(Near(Activated(shift, {.type = DataType::kBF16, .dims = {1}}, FloatList({256.5F})),
                   ListOf(DataType::kBF16, {0.5}), 0));
}

TEST(Exact_onednn, MaxPoolIsNeededForJustTheNumbersThatOneDnnMayChange) {
  const Tensor every = EveryBFloat16();
  for (const DataType type : {DataType::kF32, DataType::kBF16}) {
    Tensor input = Tensor::Zeros(type, {67});
    const Operand operand{.present = true, .type = type, .dims = input.dims()};
    const Problem problem{.inputs = {operand}, .outputs = {operand}};
    uint64_t flag = 0;
    const LoosePhases scan(problem,
                           [&](Binder& binder) { flag = ExactMaxPool::AddScan(problem, binder); });
    const ElementWriter<double> writer(type, input.mutable_data());
    for (int64_t i = 0; i < every.count(); ++i) {
      const auto x = static_cast<float>(every.Read<double>()[i]);
      writer.Set(i % input.count(), x);
      const bool is_flushed = type == DataType::kBF16 && std::fpclassify(x) == FP_SUBNORMAL;
      scan.Run(problem, input.data(), nullptr);
      ASSERT_EQ(scan.scratch()[flag] != std::byte{0}, std::isnan(x) || x == -kInf || is_flushed)
          << x;
      writer.Set(i % input.count(), 0);
    }
  }
}

TEST(Exact_onednn, MaxPoolAgreesWithTheReferenceInEveryTypeAndLayout) {
  const Attributes attrs = {
      {"kernel_shape", Dims{2, 3}}, {"strides", Dims{1, 2}}, {"pads", Dims{1, 1, 0, 2}}};
  const Dims dims = {2, 19, 7, 9};
  const ThreadScope threads(2);
  Random random(1);
  std::vector<double> values(ElementCount(dims));
  for (double& value : values) {
    value = random.Chance(0.6)    ? -kInf
            : random.Chance(0.95) ? random.Pick<double>({-3e38, -2, -1, 1, 2, kInf})
                                  : random.Pick<double>({kNaN, -kNaN});
  }
  for (const DataType type : {DataType::kF32, DataType::kBF16}) {
    const Tensor input = TensorOf(type, dims, values);
    const Tensor expected = Must(RunOp("MaxPool", {input}, attrs));
    Graph graph;
    Problem problem = Problem::Of(AddSampleNode(graph, "MaxPool", {{input}, attrs}));
    for (const Layout& layout :
         {Layout(), Layout::ChannelsLast(4), Layout::Blocked(8), Layout::Blocked(16)}) {
      problem.inputs[0].layout = problem.outputs[0].layout = layout;
      const Tensor source = LaidOut(input, layout);
      Tensor output = Tensor::Allocate(type, layout.PhysicalDims(expected.dims()));
      const ExactMaxPool pool = Must(ExactMaxPool::For(problem, HostTarget()));
      const LoosePhases phases(problem, [&](Binder& binder) {
        pool.AddPhase(ExactMaxPool::AddScan(problem, binder), binder);
      });
      phases.Run(problem, source.data(), output.mutable_data());
      EXPECT_TRUE(Near(output, LaidOut(expected, layout), 0)) << layout.Name(4);
    }
  }
}

}  // namespace
}  // namespace strop::onednn
