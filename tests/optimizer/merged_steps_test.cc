// Steps that run tile by tile, and parts that stay in their whole, give what separate steps
// give.
#include "optimizer/passes/optimizer.h"
#include "runtime/plan.h"
#include "tests/optimizer/quantized_graph.h"
#include "tests/optimizer/seeds.h"
#include "tests/support/execute.h"

namespace strop {
namespace {

// Layers on pictures or signals, whose sizes may be dynamic.
class Network : public QuantizedGraph {
 public:
  using QuantizedGraph::QuantizedGraph;

  bool is_quantized = false;
  bool has_activations = false;

  static int64_t ChannelsOf(const Value* x) { return (*x->type.shape)[1].value(); }

  Value* Layer(Value* x, int64_t channels, int64_t side, int64_t groups = 1,
               Attributes attrs = {}) {
    Dims dims(x->rank(), side);
    dims[0] = channels;
    dims[1] = ChannelsOf(x) / groups;
    attrs.Set("group", groups);
    if (!attrs.Find("pads") && !attrs.Find("auto_pad")) attrs.Set("pads", PerAxis(x, side / 2, 2));
    if (is_quantized) {
      return Rounded(Op("Conv", {x, ChannelWeights(dims, 0), RealBias({channels})}, attrs));
    }
    Value* y = Op("Conv", {x, Weights(dims, -0.2, 0.2), Weights({channels})}, attrs);
    if (!has_activations || random().Chance()) return y;
    Dims slopes(x->rank() - 1, 1);
    slopes[0] = channels;
    return random().Chance() ? Op("Tanh", {y}) : Op("PRelu", {y, Weights(slopes)});
  }

  Value* InvertedResidual(Value* x) {
    const int64_t wide = 6 * ChannelsOf(x);
    Value* y = Op("Relu", {Layer(Op("Relu", {Layer(x, wide, 1)}), wide, 3, wide)});
    return Rounded(Op("Add", {x, Layer(y, ChannelsOf(x), 1)}));
  }

  Value* Enlarge(Value* x, float scale, Attributes attrs = {}) {
    std::vector<float> scales(x->rank(), scale);
    scales[0] = scales[1] = 1;
    return Rounded(Op("Resize", {x, nullptr, Fixed(FloatList(scales))}, std::move(attrs)));
  }

  Value* Join(std::vector<Value*> parts, int64_t axis = 1) {
    return Rounded(Op("Concat", std::move(parts), {{"axis", axis}}));
  }

  // `may_shrink` is used up by a layer that makes the picture smaller.
  Value* AnyBlock(Value* x, int& may_shrink) {
    const int64_t channels = ChannelsOf(x);
    switch (random().Int(0, 10)) {
      case 0:
        return channels <= 16 ? InvertedResidual(x) : Layer(x, 8, 1);
      case 1:
        return Layer(x, AnyChannels(), 3);
      case 2:
      case 3: {
        const int64_t side = random().Int(1, 5);
        const bool is_depthwise = random().Chance();
        return Layer(x, is_depthwise ? channels : AnyChannels(), side, is_depthwise ? channels : 1,
                     AnyWindow(x, side, may_shrink));
      }
      case 4:
        return AnyPool(x, may_shrink);
      case 5:
        return AnyResize(x, may_shrink);
      case 6:
        return Join({Layer(x, AnyChannels(), 1), random().Chance() ? x : Layer(x, 16, 3)});
      case 7:
        return Join({Layer(Layer(x, channels, 3, channels), 16, 1), Layer(x, AnyChannels(), 3)});
      case 8: {
        const std::vector<Value*> halves =
            OpWithOutputs(2, "Split", {Layer(x, 32, 1), Ints({16, 16})}, {{"axis", 1}});
        Value* second = Rounded(halves[1]);
        return Join({Rounded(halves[0]), second, Op("Sigmoid", {Layer(second, 16, 3)})});
      }
      case 9: {
        Dims axes = AllAxes(x->rank());
        axes.erase(axes.begin(), axes.begin() + 2);
        Value* gate = Op("Sigmoid", {Op("ReduceMean", {x, Ints(axes)})});
        return Rounded(Op("Mul", {x, Rounded(gate)}));
      }
      default: {
        Dims pads(2 * x->rank(), 0);
        pads[x->rank() + 1] = 3;
        return Rounded(Op("Softmax", {Op("Pad", {x, Ints(pads)})}, {{"axis", 1}}));
      }
    }
  }

  Value* Rounded(Value* x) { return is_quantized ? Round(x, {1.0 / 64, -3}) : x; }

 private:
  static Dims PerAxis(const Value* x, int64_t number, int64_t times = 1) {
    return Dims(times * (x->rank() - 2), number);
  }

  int64_t AnyChannels() { return random().Pick<int64_t>({3, 8, 16, 21, 32}); }

  Attributes AnyWindow(const Value* x, int64_t side, int& may_shrink) {
    Attributes attrs = {{"auto_pad", random().Chance() ? "SAME_UPPER" : "SAME_LOWER"}};
    if (may_shrink > 0 && random().Chance()) {
      --may_shrink;
      if (random().Chance()) attrs = {{"pads", random().Sizes(2 * (x->rank() - 2), 0, side - 1)}};
      attrs.Set("strides", random().Sizes(x->rank() - 2, 1, 3));
    } else if (random().Chance()) {
      attrs.Set("dilations", PerAxis(x, random().Int(2, 4)));
    }
    return attrs;
  }

  Value* AnyPool(Value* x, int& may_shrink) {
    const int64_t side = random().Int(2, 3);
    Attributes attrs = AnyWindow(x, side, may_shrink);
    attrs.Set("kernel_shape", PerAxis(x, side));
    if (attrs.Find("pads")) attrs.Set("ceil_mode", random().Int(0, 1));
    if (random().Chance()) return Rounded(Op("MaxPool", {x}, attrs));
    attrs.Set("count_include_pad", random().Int(0, 1));
    return Rounded(Op("AveragePool", {x}, attrs));
  }

  Value* AnyResize(Value* x, int& may_shrink) {
    const float scale = enlargements_++ < 1 ? random().Pick<float>({2, 3, 1.5F})
                        : may_shrink-- > 0  ? 0.6F
                                            : 1;
    return Enlarge(x, scale,
                   {{"mode", random().Chance() ? "linear" : "nearest"},
                    {"coordinate_transformation_mode",
                     random().Pick<std::string>({"half_pixel", "asymmetric", "align_corners"})}});
  }

  int enlargements_ = 0;
};

struct Merges {
  int grouped_steps = 0;
  int parts = 0;
  uint64_t arena_bytes = 0;
};

Merges MergesOf(Executor& executor) {
  Merges merges;
  for (const auto& plan : Must(executor.ListPlans())) {
    for (const Step& step : plan->program.steps) merges.grouped_steps += step.group >= 0 ? 1 : 0;
    for (const Slot& slot : plan->program.slots) merges.parts += slot.whole >= 0 ? 1 : 0;
    merges.arena_bytes += plan->memory.arena.total;
  }
  return merges;
}

// The same optimized graph, with and without merged steps.
class Pair {
 public:
  Pair(Graph& graph, LoweringOptions options, int threads) {
    Must(Optimize(graph, {}));
    merged_.emplace(Compile(graph, options), threads);
    options.merges_steps = false;
    separate_.emplace(Compile(graph, options), threads);
  }

  testing::AssertionResult Agrees(const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> outputs = Must(Execute(*merged_, inputs));
    // Not a bit may depend on which thread took which strip.
    if (auto again = AllNear(Must(Execute(*merged_, inputs)), outputs, 0); !again) return again;
    // A GEMM adds up its last few rows in another order. A quantized step is far larger than this.
    return AllNear(outputs, Must(Execute(*separate_, inputs)));
  }
  Merges merged() { return MergesOf(*merged_); }
  Merges separate() { return MergesOf(*separate_); }

 private:
  std::optional<Executor> merged_;
  std::optional<Executor> separate_;
};

TEST(MergedSteps, RandomNetworksAgree) {
  const Seeds seeds = SeedsFromEnvironment(150);
  Merges total;
  for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    Network net(seed);
    Random& random = net.random();
    net.is_quantized = random.Chance(0.3);
    net.has_activations = true;
    const bool is_signal = random.Chance(0.15);
    const auto channels = random.Pick<int64_t>({1, 3, 16});
    const auto any_sizes = [&] {
      return is_signal ? Dims{random.Int(1, 2), channels, random.Int(200, 400)}
                       : Dims{random.Int(1, 3), channels, random.Int(30, 50), random.Int(30, 40)};
    };
    Dims dims = any_sizes();
    const bool is_dynamic = random.Chance();
    for (size_t axis = 0; is_dynamic && axis < dims.size(); ++axis)
      dims[axis] *= axis == 1 ? 1 : -1;
    Value* x = net.Layer(net.Rounded(net.DynamicInput(dims)), 16, 3);
    int may_shrink = 2;
    for (int64_t blocks = random.Int(2, 6); blocks > 0; --blocks) {
      x = net.AnyBlock(x, may_shrink);
      if (blocks == 1 || random.Chance(0.1)) net.Output(x);
    }
    LoweringOptions options;
    if (random.Chance(0.8)) options.tile_bytes = random.Pick<int64_t>({1, 4000, 20000});
    if (random.Chance(0.15)) options.backend = Backend::kEigen;
    Pair pair(net.graph(), options, static_cast<int>(random.Int(1, 3)));
    ASSERT_TRUE(pair.Agrees(net.samples())) << "seed " << seed << ": " << OpsOf(net.graph());
    total.grouped_steps += pair.merged().grouped_steps;
    total.parts += pair.merged().parts;
    for (int run = 0; is_dynamic && run < 3; ++run) {
      ASSERT_TRUE(pair.Agrees({random.Uniform(any_sizes())})) << "seed " << seed << ", run " << run;
    }
  }
  EXPECT_GT(total.grouped_steps, 3 * seeds.count);
  EXPECT_GT(total.parts, seeds.count / 30);
}

TEST(MergedSteps, InvertedResidualsNeedAThirdOfTheArena) {
  for (const bool is_quantized : {false, true}) {
    Network net;
    net.is_quantized = is_quantized;
    Value* x = net.Layer(net.Rounded(net.Input({1, 3, 128, 128})), 16, 3);
    net.Output(net.Layer(net.InvertedResidual(net.InvertedResidual(x)), 1, 1));
    Pair pair(net.graph(), {}, 1);
    EXPECT_TRUE(pair.Agrees(net.samples()));
    EXPECT_LT(3 * pair.merged().arena_bytes, pair.separate().arena_bytes);
  }
}

TEST(MergedSteps, AConvolutionAndItsPoolShareTiles) {
  Network net;
  Value* x = net.Layer(net.Input({1, 3, 256, 256}), 32, 3);
  net.Output(net.Op("MaxPool", {x}, {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}}));
  Pair pair(net.graph(), {}, 2);
  EXPECT_TRUE(pair.Agrees(net.samples()));
  EXPECT_EQ(pair.merged().grouped_steps, 2);
}

TEST(MergedSteps, ResizeConcatAndConvolutionShareTiles) {
  Network net;
  Value* skip = net.Layer(net.Input({1, 3, 192, 192}), 16, 3);
  Value* deep = net.Layer(skip, 16, 3, 1, {{"strides", Dims{2, 2}}});
  Value* joined = net.Join({net.Enlarge(deep, 2, {{"mode", "linear"}}), skip});
  net.Output(net.Layer(joined, 1, 3));
  Pair pair(net.graph(), {}, 1);
  EXPECT_TRUE(pair.Agrees(net.samples()));
  EXPECT_GE(pair.merged().grouped_steps, 3);
}

TEST(MergedSteps, AFeedForwardPairSharesTilesAtAnyLength) {
  Network net;
  Value* x = net.DynamicInput({1, -2000, 48});
  Value* y = net.Op("LayerNormalization", {x, net.Weights({48}), net.Weights({48})});
  y = net.Op("Gelu", {net.Op("MatMul", {y, net.Weights({48, 192})})});
  net.Output(net.Op("Add", {x, net.Op("MatMul", {y, net.Weights({192, 48})})}));
  Pair pair(net.graph(), {}, 2);
  EXPECT_TRUE(pair.Agrees(net.samples()));
  EXPECT_GE(pair.merged().grouped_steps, 2);
  for (const int64_t length : {1999, 700, 3001, 1, 0}) {
    EXPECT_TRUE(pair.Agrees({net.random().Uniform({1, length, 48})})) << length;
  }
}

TEST(MergedSteps, SmallLayersStaySeparate) {
  Network net;
  net.Output(net.InvertedResidual(net.Layer(net.Input({1, 3, 8, 8}), 16, 3)));
  Pair pair(net.graph(), {}, 1);
  EXPECT_TRUE(pair.Agrees(net.samples()));
  EXPECT_EQ(pair.merged().grouped_steps, 0);
}

TEST(MergedSteps, AFailureInATileNamesItsNode) {
  Network net;
  Value* x = net.InputWith(Tensor::Zeros(DataType::kI32, {1, 64, 8}));
  net.Output(net.Op("Neg", {net.Op("Div", {x, net.Op("Abs", {x})})}));
  const auto error_with = [&](const LoweringOptions& options) {
    Executor executor(Compile(net.graph(), options), 1);
    return Execute(executor, net.samples()).status();
  };
  EXPECT_TRUE(FailsWith(error_with({.tile_bytes = 64}), "Div1"));
  EXPECT_EQ(error_with({.tile_bytes = 64}), error_with({}));
}

TEST(MergedSteps, ConvolutionsWriteTheirChannelsIntoTheConcat) {
  for (const bool is_quantized : {false, true}) {
    Network net;
    net.is_quantized = is_quantized;
    Value* x = net.Layer(net.Rounded(net.DynamicInput({-1, 3, -14, -14})), 32, 1);
    net.Output(net.Layer(net.Join({net.Layer(x, 24, 1), net.Layer(x, 32, 3)}), 8, 1));
    Pair pair(net.graph(), {}, 1);
    EXPECT_TRUE(pair.Agrees(net.samples()));
    EXPECT_EQ(pair.merged().parts, 2);
    EXPECT_TRUE(pair.Agrees({net.random().Uniform({2, 3, 9, 17})}));
  }
}

TEST(MergedSteps, RunsOfBytesStayInTheirWholeAtAnySizes) {
  Network net;
  Value* a = net.DynamicInput({1, -5, 7});
  Value* b = net.DynamicInput({1, -3, 7});
  Value* first = net.Op("Softmax", {a});
  net.Output(net.Join({first, b, net.Op("Softmax", {b})}));
  // The Concat must not spoil a part that is read later, nor this step the whole.
  net.Output(net.Op("Neg", {first}));
  const std::vector<Value*> rows =
      net.OpWithOutputs(2, "Split", {net.Op("Softmax", {net.Input({4, 6})}), net.Ints({1, 3})});
  net.Output(net.Op("Add", {net.Op("Neg", {rows[1]}), rows[0]}));
  // So that the parts raise no peak.
  net.Output(net.Op("Softmax", {net.Op("Softmax", {net.Input({100, 6})})}));
  Pair pair(net.graph(), {}, 1);
  EXPECT_TRUE(pair.Agrees(net.samples()));
  EXPECT_EQ(pair.merged().parts, 4);
  for (const auto& [m, n] : {std::pair{2, 9}, {0, 4}, {6, 0}}) {
    EXPECT_TRUE(pair.Agrees({net.random().Uniform({1, m, 7}), net.random().Uniform({1, n, 7}),
                             net.samples()[2], net.samples()[3]}));
  }
}

}  // namespace
}  // namespace strop
