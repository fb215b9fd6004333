// What most tests need: statuses, tensors, and running one operator on the reference.
#pragma once

#include <optional>
#include <ostream>
#include <random>
#include <vector>

#include "gtest/gtest.h"

#include "kernels/core/target.h"
#include "schema/graph/graph.h"
#include "schema/graph/problem.h"

namespace strop {

// The value; an error fails the test and ends it.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

testing::AssertionResult Succeeds(const absl::Status& status);
// An error whose message holds `text`.
testing::AssertionResult FailsWith(const absl::Status& status, absl::string_view text);
template <typename T>
testing::AssertionResult FailsWith(const absl::StatusOr<T>& result, absl::string_view text) {
  return FailsWith(result.status(), text);
}

Tensor Floats(DimSpan dims, const std::vector<float>& values);
inline Tensor FloatList(const std::vector<float>& values) {
  return Floats({std::ssize(values)}, values);
}
Tensor Int64s(DimSpan dims, const std::vector<int64_t>& values);
Tensor TensorOf(DataType type, DimSpan dims, const std::vector<double>& values);
void PrintTo(const Tensor& tensor, std::ostream* out);

// Same type and shape, and each element within tolerance * max(1, |expected|). NaN matches NaN.
testing::AssertionResult Near(const Tensor& actual, const Tensor& expected,
                              double tolerance = 1e-6);

// The attributes that store a parameter struct, added to `attrs`.
template <typename P>
Attributes AttributesOf(const P& params, Attributes attrs = {}) {
  for (const auto& [name, value] : Params(params).ToAttributes()) attrs.Set(name, value);
  return attrs;
}
// One that is there.
template <typename T>
const T& AttributeOf(const Attributes& attrs, absl::string_view name) {
  return std::get<T>(*attrs.Find(name));
}

// Runs one operator on the reference. std::nullopt is an omitted input.
using OpInputs = std::vector<std::optional<Tensor>>;
absl::StatusOr<std::vector<Tensor>> RunOpWithOutputs(int output_count, absl::string_view op,
                                                     const OpInputs& inputs,
                                                     const Attributes& attrs = {});
absl::StatusOr<Tensor> RunOp(absl::string_view op, const OpInputs& inputs,
                             const Attributes& attrs = {});

// The same node, as a kernel sees it. Its inputs are all constants.
Problem ProblemOn(absl::string_view op, const OpInputs& inputs, const Attributes& attrs = {},
                  int output_count = 1);

// This machine, with the thread count of the present ThreadScope.
Target PresentTarget();

// Runs a graph node by node on the reference, with no optimizer, layouts or arena.
absl::StatusOr<std::vector<Tensor>> Interpret(const Graph& graph,
                                              const std::vector<Tensor>& inputs);

// Seeded, and the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t Int(int64_t low, int64_t high);
  double Real(double low, double high);
  bool Chance(double probability = 0.5) { return Real(0, 1) < probability; }
  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[Int(0, std::ssize(choices) - 1)];
  }
  Dims Sizes(int64_t rank, int64_t low, int64_t high);
  Dims Permutation(int64_t rank);
  Tensor Uniform(DimSpan dims, double low = -1, double high = 1, DataType type = DataType::kF32);

 private:
  std::mt19937_64 engine_;
};

}  // namespace strop
