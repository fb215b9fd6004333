#include "schema/ops/determinant.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/reference.h"
#include "kernels/reference/region_work.h"

namespace strop {
namespace {

// Gaussian elimination with partial pivoting, which destroys the matrix.
double Eliminate(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t column = 0; column < n; ++column) {
    double* top = matrix + column * n;
    double* pivot = top;
    for (double* row = top + n; row < matrix + n * n; row += n) {
      if (std::abs(row[column]) > std::abs(pivot[column]) || std::isnan(row[column])) pivot = row;
    }
    if (pivot[column] == 0) return 0;
    if (pivot != top) {
      std::swap_ranges(top, top + n, pivot);
      product = -product;
    }
    product *= top[column];
    for (double* row = top + n; row < matrix + n * n; row += n) {
      const double factor = row[column] / top[column];
      for (int64_t i = column + 1; i < n; ++i) row[i] -= factor * top[i];
    }
  }
  return product;
}

absl::Status RunDet(const KernelCall& call, Region /*whole*/) {
  const int64_t n = call.input().dims.back();
  const ElementReader<double> x = call.Read<double>();
  auto* matrix = reinterpret_cast<double*>(call.scratch);
  for (int64_t item = 0; item < call.output().count(); ++item) {
    for (int64_t i = 0; i < n * n; ++i) matrix[i] = x[item * n * n + i];
    call.Write<double>().Set(item, Eliminate(matrix, n));
  }
  return absl::OkStatus();
}

absl::Status BindDet(const Problem& problem, Binder& binder) {
  const auto n = static_cast<uint64_t>(problem.input().dims.back());
  binder.AddScratch(n * n * sizeof(double));
  return BindWork(binder, RunDet);
}

}  // namespace

void AddReferenceDeterminantKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kDet, .bind = BindDet});
}

}  // namespace strop
