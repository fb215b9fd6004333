// Fused attention must give what the separate operators give, whatever the numbers.
#include <limits>

#include "kernels/registry.h"
#include "optimizer/passes/optimizer.h"
#include "schema/graph/print.h"
#include "schema/ops/attention.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

// Ordinary numbers are multiples of 1/2 and scales powers of two, so that every back end gets the
// same scores, and a huge mask rounds them alike.
class ExtremeAttention {
 public:
  explicit ExtremeAttention(TestGraph& graph) : g_(graph), random_(graph.random()) {}

  Value* Build() {
    // The longer ones span several blocks of queries.
    queries_ = random_.Pick<int64_t>({1, 2, 5, 30, 100});
    keys_ = random_.Chance(0.7) ? queries_ : random_.Pick<int64_t>({1, 3, 19});
    Value* q = Numbers({2, queries_, 3}, {kNaN, kInf, -kInf});
    if (random_.Chance(0.3)) q = g_.Op("Mul", {q, g_.Scalar(0.5)});
    Value* scores = g_.Op("MatMul", {q, Numbers({2, 3, keys_}, {kNaN, kInf, -kInf, 65536})});
    if (random_.Chance()) scores = g_.Op("Div", {scores, g_.Scalar(2)});
    if (queries_ == keys_ && random_.Chance()) {
      scores = Hidden(scores, Triangle());
    } else {
      for (int64_t i = random_.Int(1, 2); i > 0; --i) {
        scores = random_.Chance(0.3)
                     ? g_.Op("Add", {scores, Numbers(MaskDims(), {kNaN, kInf, -kInf, 1e9})})
                     : Hidden(scores, Flags(MaskDims()));
      }
    }
    Value* weights = g_.Op("Softmax", {scores});
    if (random_.Chance(0.2)) {
      weights = g_.Op("Where", {g_.Op("IsNaN", {weights}), g_.Scalar(0), weights});
    } else if (random_.Chance(0.2)) {
      weights = Chosen(Flags({queries_, 1}), weights, g_.Scalar(0));
    }
    return g_.Op("MatMul", {weights, Numbers({2, keys_, 2}, {kNaN, kInf})});
  }

 private:
  static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  static constexpr double kInf = std::numeric_limits<double>::infinity();

  Value* Numbers(const Dims& dims, const std::vector<double>& extremes) {
    std::vector<double> numbers(ElementCount(dims));
    for (double& number : numbers) number = static_cast<double>(random_.Int(-2, 2)) / 2;
    if (random_.Chance(0.3)) {
      numbers[random_.Int(0, std::ssize(numbers) - 1)] =
          extremes[random_.Int(0, std::ssize(extremes) - 1)];
    }
    return g_.InputWith(TensorOf(DataType::kF32, dims, numbers));
  }

  Dims MaskDims() {
    return {random_.Int(1, 2), random_.Chance() ? queries_ : 1, random_.Chance(0.8) ? keys_ : 1};
  }

  Value* Flags(const Dims& dims) {
    const auto share = random_.Pick<double>({0.05, 0.5, 0.95});
    std::vector<double> flags(ElementCount(dims));
    for (double& flag : flags) flag = random_.Chance(share) ? 1 : 0;
    return g_.InputWith(TensorOf(DataType::kBool, dims, flags));
  }

  Value* Triangle() {
    Value* ones =
        g_.Op("Expand", {g_.Fixed(Tensor::Scalar(DataType::kBool, 1)), g_.Ints({keys_, keys_})});
    return g_.Op("Trilu", {ones}, {{"upper", 0}});
  }

  Value* Chosen(Value* keeps, Value* kept, Value* other) {
    return random_.Chance() ? g_.Op("Where", {keeps, kept, other})
                            : g_.Op("Where", {g_.Op("Not", {keeps}), other, kept});
  }

  Value* Hidden(Value* scores, Value* keeps) {
    constexpr double kLowest = std::numeric_limits<float>::lowest();
    Value* fill =
        g_.Scalar(random_.Pick<double>({-kInf, -kInf, kLowest, -1e9, -1e4, -1e4, -2, 3, kNaN}));
    return random_.Chance() ? Chosen(keeps, scores, fill)
                            : g_.Op("Add", {scores, Chosen(keeps, g_.Scalar(0), fill)});
  }

  TestGraph& g_;
  Random& random_;
  int64_t queries_ = 0;
  int64_t keys_ = 0;
};

TEST(FusedAttention, EqualsTheSeparateOperatorsOnExtremeNumbers) {
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    TestGraph built(seed);
    built.Output(ExtremeAttention(built).Build());
    const std::vector<Tensor> expected = Must(Interpret(built.graph(), built.samples()));
    Graph graph = Must(CopyGraph(built.graph()));
    Must(Optimize(graph));
    ASSERT_TRUE(graph.nodes().back().Is(op::kAttention)) << ToString(graph);
    for (const Backend backend : {Backend::kReference, Backend::kEigen, Backend::kSimd}) {
      if (!HasBackend(backend)) continue;
      Executor executor(Compile(graph, {backend}), 1);
      ASSERT_TRUE(AllNear(Must(Execute(executor, built.samples())), expected))
          << "seed " << seed << " on " << NameOf(backend) << "\n"
          << ToString(built.graph()) << "became\n"
          << ToString(graph);
    }
  }
}

// The mask hides a whole block of keys, but the first queries' fill takes its place.
TEST(FusedAttention, KeepsAMaskedBlockThatIsFilledForSomeQueries) {
  TestGraph built(0);
  std::vector<float> mask(80, -1e9);
  mask.front() = 0;
  built.Output(built.Op("Attention",
                        {built.Input({80, 3}), built.Input({80, 3}), built.Input({80, 2}),
                         built.InputWith(Floats({80}, mask))},
                        {{"causal", 1}, {"causal_fill", -1.0F}}));
  const std::vector<Tensor> expected = Must(Interpret(built.graph(), built.samples()));
  Executor executor(Compile(built.graph(), {}), 1);
  EXPECT_TRUE(AllNear(Must(Execute(executor, built.samples())), expected));
}

}  // namespace
}  // namespace strop
