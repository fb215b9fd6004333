#include <cmath>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/math/sum_min_max.h"
#include "schema/ops/math/normalizations.h"

namespace strop {
namespace {

using lanes::Lanes;

// Rows up to this long would spend most of their time starting and ending loops.
constexpr int64_t kLongestShortRow = 16;

// `y` holds the exponentials for a while, even for LogSoftmax.
void SoftmaxOfRow(bool logarithm, const float* x, float* y, int64_t count) {
  const Lanes largest = ReduceRow(SumMinMax::kMax, x, count);
  lanes::Map(
      y, count, [=](Lanes value) { return Exp(value - largest); }, x);
  const double sum = ReduceRow(SumMinMax::kSum, y, count);
  if (logarithm) {
    const Lanes log_sum = std::log(sum);
    lanes::Map(
        y, count, [=](Lanes value) { return value - largest - log_sum; }, x);
  } else {
    const Lanes inverse = 1 / sum;
    lanes::Map(
        y, count, [=](Lanes power) { return power * inverse; }, y);
  }
}

void SoftmaxOfColumns(bool logarithm, const float* x, float* y, const ColumnBlock& block) {
  const auto map_rows = [&](auto function, const float* from, const auto&... per_column) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t start = row * block.stride;
      lanes::Map(y + start, block.columns, function, from + start, per_column.data()...);
    }
  };
  std::array<float, ColumnBlock::kMostColumns> largest;
  std::copy_n(ReduceColumns(SumMinMax::kMax, x, block).data(), block.columns, largest.data());
  map_rows([](Lanes value, Lanes top) { return Exp(value - top); }, x, largest);
  std::array<float, ColumnBlock::kMostColumns> sums;
  std::copy_n(ReduceColumns(SumMinMax::kSum, y, block).data(), block.columns, sums.data());
  if (logarithm) {
    for (int64_t i = 0; i < block.columns; ++i) sums[i] = std::log(sums[i]);
    map_rows([](Lanes value, Lanes top, Lanes log_sum) { return value - top - log_sum; }, x,
             largest, sums);
  } else {
    map_rows([](Lanes power, Lanes sum) { return power / sum; }, y, sums);
  }
}

// Turns the rows into columns, so that each lane has a row of its own.
void SoftmaxOfShortRows(bool logarithm, const float* x, float* y, int64_t rows, int64_t size) {
  constexpr int64_t kBatch = ColumnBlock::kMostColumns;
  std::array<float, kLongestShortRow * kBatch> inputs;
  std::array<float, kLongestShortRow * kBatch> outputs;
  for (int64_t done = 0; done < rows; done += kBatch) {
    const int64_t batch = std::min(kBatch, rows - done);
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t row = 0; row < batch; ++row) {
        inputs[i * kBatch + row] = x[(done + row) * size + i];
      }
    }
    SoftmaxOfColumns(logarithm, inputs.data(), outputs.data(), {size, batch, kBatch});
    for (int64_t i = 0; i < size; ++i) {
      for (int64_t row = 0; row < batch; ++row) {
        y[(done + row) * size + i] = outputs[i * kBatch + row];
      }
    }
  }
}

struct SoftmaxJob {
  MiddleAxis shape;
  bool logarithm;

  void RunRows(const KernelCall& call, Region rows) const {
    const auto* x = call.In<float>();
    auto* y = call.Out<float>();
    const int64_t size = shape.size;
    if (size <= kLongestShortRow) {
      SoftmaxOfShortRows(logarithm, x + rows.begin * size, y + rows.begin * size,
                         rows.end - rows.begin, size);
      return;
    }
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      SoftmaxOfRow(logarithm, x + row * size, y + row * size, size);
    }
  }

  void RunColumns(const KernelCall& call, Region blocks) const {
    ForEachColumnBlock(shape, blocks, [&](const ColumnBlock& block, int64_t outer, int64_t inner) {
      const int64_t start = outer * shape.size * shape.inner + inner;
      SoftmaxOfColumns(logarithm, call.In<float>() + start, call.Out<float>() + start, block);
    });
  }
};

absl::Status BindEigenSoftmax(const Problem& problem, Binder& binder) {
  const SoftmaxJob job{
      MiddleAxis::Of(problem.input().dims, problem.params.Get<SoftmaxParams>().axis),
      problem.Is(op::kLogSoftmax)};
  AddMiddleAxisPhase<&SoftmaxJob::RunRows, &SoftmaxJob::RunColumns>(binder.Keep(job),
                                                                    kTranscendentalCost, binder);
  return absl::OkStatus();
}

// An exponential takes several times the usual operation.
absl::StatusOr<double> EstimateEigenSoftmax(const Problem& problem, const Target& target) {
  return 3 * UsualSeconds(problem, Backend::kEigen, target);
}

}  // namespace

void AddEigenSoftmaxKernels(KernelList& kernels) {
  kernels.push_back(
      {.op = op::kSoftmax, .estimate = EstimateEigenSoftmax, .bind = BindEigenSoftmax});
  kernels.push_back(
      {.op = op::kLogSoftmax, .estimate = EstimateEigenSoftmax, .bind = BindEigenSoftmax});
}

}  // namespace strop
