// A session that is bound to new sizes must equal the reference at those sizes. For a long run, set
// STROP_RANDOM_GRAPHS to the number of graphs, and STROP_RANDOM_SEED to the first seed.
#include <algorithm>

#include "schema/graph/op_def.h"
#include "tests/kernels/samples.h"
#include "tests/optimizer/random_graph.h"
#include "tests/optimizer/random_quantized_graph.h"
#include "tests/optimizer/rebinding.h"
#include "tests/optimizer/seeds.h"
#include "tests/optimizer/shaping_samplers.h"

namespace strop {
namespace {

void CheckRebinding(uint64_t usual_count,
                    absl::FunctionRef<testing::AssertionResult(uint64_t, RebindingCounts&)> check) {
  const auto [first, count] = SeedsFromEnvironment(usual_count);
  RebindingCounts counts;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    try {
      EXPECT_TRUE(check(seed, counts)) << "seed " << seed;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    }
  }
  if (count < usual_count) return;
  // Otherwise this would test compiling, and not binding.
  EXPECT_GT(counts.valid, 15 * count);
  EXPECT_GT(counts.refused, count);
  EXPECT_LT(counts.compiled, counts.valid / 10);
}

// Takes the operators in turn. The node's data comes from a step and goes to one, which change no
// number but put it in the arena, where it may be overwritten, and in the layout that pools prefer.
testing::AssertionResult SampleSurvivesRebinding(const Samplers& samplers, uint64_t seed,
                                                 double constant_chance, RebindingCounts& counts) {
  const auto& [op, sampler] =
      *std::next(samplers.begin(), static_cast<int64_t>(seed % samplers.size()));
  TestGraph built(seed);
  Random& random = built.random();
  const Sample sample = sampler(random);
  Graph alone;
  const OpDef& def = *AddSampleNode(alone, op, sample).op;
  std::vector<Value*> inputs;
  std::vector<int> drifting;
  const bool pools = random.Chance();
  // Shows whether the operator has declared all its shaping inputs.
  const bool has_constants = random.Chance(0.85);
  const auto through_step = [&](Value* value) {
    if (value->type.element != DataType::kF32 || random.Chance(0.4)) return value;
    if (value->rank() < 3 || value->rank() > 5 || !pools) {
      return built.Op("Neg", {built.Op("Neg", {value})});
    }
    return built.Op("MaxPool", {value}, {{"kernel_shape", Dims(value->rank() - 2, 1)}});
  };
  for (int i = 0; i < std::ssize(sample.inputs); ++i) {
    const std::optional<Tensor>& input = sample.inputs[i];
    const bool is_listed = std::ranges::count(sample.constants, i) > 0;
    if (!input) {
      inputs.push_back(nullptr);
    } else if (has_constants &&
               (def.IsShapingInput(i) ? random.Chance(constant_chance) : is_listed)) {
      inputs.push_back(built.Fixed(*input));
    } else {
      if (def.IsShapingInput(i)) drifting.push_back(static_cast<int>(built.samples().size()));
      inputs.push_back(through_step(built.InputWith(*input)));
    }
  }
  for (Value* output : built.OpWithOutputs(sample.output_count, op, inputs, sample.attrs)) {
    built.Output(through_step(output));
    if (random.Chance(0.2)) built.Output(built.Op("Shape", {output}));
  }
  return SurvivesRebinding({.graph = built.graph(),
                            .samples = built.samples(),
                            .tolerance = sample.tolerance,
                            .optimizes = random.Chance(0.3),
                            .drifting_inputs = drifting},
                           random, counts)
         << "\nfor " << op;
}

TEST(RandomBinding, Graphs) {
  CheckRebinding(300, [](uint64_t seed, RebindingCounts& counts) {
    TestGraph built(seed);
    BuildRandomGraph(built);
    return SurvivesRebinding({.graph = built.graph(),
                              .samples = built.samples(),
                              .tolerance = kRandomGraphTolerance,
                              .optimizes = built.random().Chance(0.7),
                              .grows_large = seed % 8 == 0},
                             built.random(), counts);
  });
}

TEST(RandomBinding, QuantizedGraphs) {
  CheckRebinding(120, [](uint64_t seed, RebindingCounts& counts) {
    const bool exact = seed % 2 == 0;
    RandomQuantizedGraph built(seed, exact);
    return SurvivesRebinding({.graph = built.graph(),
                              .samples = built.samples(),
                              .optimizes = true,
                              .matches_source = exact,
                              .grows_large = seed % 8 == 1},
                             built.random(), counts);
  });
}

TEST(RandomBinding, EveryOperatorWithASampler) {
  CheckRebinding(4 * AllSamplers().size(), [](uint64_t seed, RebindingCounts& counts) {
    return SampleSurvivesRebinding(AllSamplers(), seed, 0.7, counts);
  });
}

// On most CPUs a float32 kernel is bound inside the bf16 one.
TEST(RandomBinding, BFloat16ConvolutionsAndGemms) {
  Samplers samplers;
  for (const char* op : {"Conv", "ConvTranspose", "Gemm", "MatMul"}) {
    samplers[op] = [op](Random& random) {
      Sample sample = AllSamplers().at(op)(random);
      for (std::optional<Tensor>& input : sample.inputs) {
        if (input) input = TensorOf(DataType::kBF16, input->dims(), input->ToDoubles());
      }
      sample.tolerance = 0x1p-7;  // One step of its rounding.
      return sample;
    };
  }
  CheckRebinding(40, [&](uint64_t seed, RebindingCounts& counts) {
    return SampleSurvivesRebinding(samplers, seed, 1, counts);
  });
}

TEST(RandomBinding, SizesThatDependOnContents) {
  const Samplers samplers = ShapingSamplers();
  CheckRebinding(15 * samplers.size(), [&](uint64_t seed, RebindingCounts& counts) {
    return SampleSurvivesRebinding(samplers, seed, 0.2, counts);
  });
}

}  // namespace
}  // namespace strop
