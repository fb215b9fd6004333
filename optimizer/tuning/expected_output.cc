#include "optimizer/tuning/expected_output.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/core/binder.h"
#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// Bounds the sample of outputs that the reference computes to about a millisecond of work.
constexpr double kMostReferenceOperations = 400e3;
constexpr int64_t kFewestSamples = 128;
constexpr int64_t kMostSamples = 4096;

Tensor NoiseFor(const Operand& operand, std::minstd_rand& random) {
  // The noise repeats after this many elements. It is prime, so that adjacent rows and planes
  // differ.
  constexpr int64_t kPeriod = 4099;
  const double low = operand.type == DataType::kU8 || operand.type == DataType::kU16 ? 0 : -1;
  const double scale = IsFloat(operand.type) ? 1 : 127;
  std::uniform_real_distribution<double> noise(low * scale, (low + 2) * scale);
  Tensor tensor = Tensor::Allocate(operand.type, operand.dims);
  const ElementWriter<double> writer(operand.type, tensor.mutable_data());
  for (int64_t i = 0; i < std::min(kPeriod, tensor.count()); ++i) writer.Set(i, noise(random));
  auto* bytes = tensor.mutable_data<std::byte>();
  const size_t period = kPeriod * SizeOf(operand.type);
  for (size_t done = period, size = tensor.bytes().size(); done < size; done += period) {
    std::memcpy(bytes + done, bytes, std::min(period, size - done));
  }
  return tensor;
}

std::vector<int64_t> SampleOf(const Problem& problem, std::minstd_rand& random) {
  const int64_t count = problem.output().count();
  const double affordable =
      kMostReferenceOperations * static_cast<double>(count) / std::max(problem.Operations(), 1.0);
  std::vector<int64_t> indices(std::min(
      count, static_cast<int64_t>(std::clamp<double>(affordable, kFewestSamples, kMostSamples))));
  std::iota(indices.begin(), indices.end(), 0);
  if (std::ssize(indices) == count) return indices;
  std::uniform_int_distribution<int64_t> anywhere(0, count - 1);
  std::generate(indices.begin() + 1, indices.end(), [&] { return anywhere(random); });
  indices.back() = count - 1;
  return indices;
}

// Relative to the largest output. It allows for any order of summation, and a wrong kernel is off
// by far more.
double ToleranceFor(DataType type) {
  if (!IsFloat(type)) return 0;
  return SizeOf(type) == 2 ? 0x1p-6 : 2e-4;
}

}  // namespace

absl::StatusOr<ExpectedOutput> ExpectedOutput::For(const Problem& plain) {
  ExpectedOutput expectation;
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the same inputs every time.
  std::vector<const void*> sources;
  for (const Operand& input : plain.inputs) {
    expectation.inputs_.push_back(!input.present   ? Tensor()
                                  : input.constant ? input.constant.Load()
                                                   : NoiseFor(input, random));
    sources.push_back(input.present ? expectation.inputs_.back().data() : nullptr);
  }
  expectation.indices_ = SampleOf(plain, random);

  const KernelDef& reference = *ReferenceKernel(plain.op->id);
  const Target target;
  WeightCache weights;
  STROP_ASSIGN_OR_RETURN(const CompiledKernel compiled, reference.Compile(plain, target, weights));
  BoundKernel bound;
  STROP_RETURN_IF_ERROR(bound.Bind(reference, compiled, plain, target));
  if (bound.is_idle() || bound.phases().back().tasks != plain.output().count()) {
    return Unsupported(reference.Name(), " cannot compute single elements");
  }
  Tensor output = Tensor::Allocate(plain.output().type, plain.output().dims);
  void* const result = output.mutable_data();
  const std::shared_ptr<std::byte> scratch = AllocateAligned(bound.scratch_bytes());
  const KernelCall call{plain, sources, {&result, 1}, scratch.get()};
  const Phase& elements = bound.phases().back();
  for (const Phase& earlier : bound.phases().first(bound.phases().size() - 1)) {
    STROP_RETURN_IF_ERROR(earlier.run(earlier.parameters, call, {0, earlier.tasks, 0}));
  }
  for (const int64_t index : expectation.indices_) {
    STROP_RETURN_IF_ERROR(elements.run(elements.parameters, call, {index, index + 1, 0}));
  }

  double largest = 1;
  for (const int64_t index : expectation.indices_) {
    const double value = expectation.expected_.emplace_back(output.Read<double>()[index]);
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  expectation.tolerance_ = largest * ToleranceFor(output.type());
  return expectation;
}

// An expected value that is not finite matches anything: fused activations differ on NaN.
bool ExpectedOutput::IsClose(double actual, double expected) const {
  return std::abs(actual - expected) <= tolerance_ || !std::isfinite(expected);
}

bool ExpectedOutput::IsCloseThroughout(const Tensor& actual, const Tensor& expected) const {
  if (actual == expected) return true;
  const auto is_close = [this](double a, double b) { return IsClose(a, b); };
  if (actual.type() != DataType::kF32) {
    return std::ranges::equal(actual.ToDoubles(), expected.ToDoubles(), is_close);
  }
  const auto* floats = actual.data<float>();
  return std::equal(floats, floats + actual.count(), expected.data<float>(), is_close);
}

bool ExpectedOutput::Accepts(const Tensor& output) {
  const ElementReader<double> actual = output.Read<double>();
  for (size_t i = 0; i < indices_.size(); ++i) {
    if (!IsClose(actual[indices_[i]], expected_[i])) return false;
  }
  if (accepted_) return IsCloseThroughout(output, *accepted_);
  accepted_ = output;
  return true;
}

}  // namespace strop
