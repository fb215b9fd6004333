#pragma once

#include <string>
#include <vector>

#include "schema/ops/builder.h"
#include "tests/support/testing.h"

namespace strop {

// A graph written as nested calls, with seeded random weights and inputs. Any error ends the test.
class TestGraph {
 public:
  explicit TestGraph(uint64_t seed = 1) : random_(seed) {}

  Value* Input(const Dims& dims, DataType type = DataType::kF32);
  // An input that is dynamic where `dims` is negative; the sample has their absolute values.
  Value* DynamicInput(const Dims& dims);
  Value* InputWith(const Tensor& sample);
  Value* Weights(const Dims& dims, double low = -0.5, double high = 0.5);
  Value* Fixed(const Tensor& tensor) { return graph_.AddConstant(tensor); }
  Value* Scalar(double value) { return Fixed(Tensor::Scalar(DataType::kF32, value)); }
  Value* Ints(const Dims& values) { return Fixed(Tensor::OfInts(values)); }

  // Nodes are named after their operator and place: "Conv0", "Relu1".
  Value* Op(absl::string_view op, std::vector<Value*> inputs, Attributes attrs = {});
  std::vector<Value*> OpWithOutputs(int output_count, absl::string_view op,
                                    std::vector<Value*> inputs, Attributes attrs = {});
  // 3x3 in each spatial axis, keeping the size.
  Value* Conv(Value* input, int64_t channels, bool bias = true);
  Value* BatchNorm(Value* input);
  Value* Transpose(Value* input, const Dims& perm) {
    return Op("Transpose", {input}, {{"perm", perm}});
  }

  void Output(Value* value);

  Graph& graph() { return graph_; }
  Random& random() { return random_; }
  // One per input.
  const std::vector<Tensor>& samples() const { return samples_; }

 private:
  Value* AddInput(Shape shape, const Tensor& sample);

  Graph graph_;
  Random random_;
  std::vector<Tensor> samples_;
};

// The operators in order, separated by spaces.
std::string OpsOf(const Graph& graph);

testing::AssertionResult AllNear(const std::vector<Tensor>& actual,
                                 const std::vector<Tensor>& expected, double tolerance = 2e-5);

}  // namespace strop
