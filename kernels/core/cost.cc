#include "kernels/core/cost.h"

namespace strop {
namespace {

// A 3 GHz core with two multiply-add units of the given width.
constexpr double kOperationsPerSecondPerLane = 3e9 * 2 * 2;
constexpr double kBytesPerSecond = 30e9;
// Scalar code in double precision, through ElementReader.
constexpr double kReferenceOperationsPerSecond = 0.5e9;
// Four lanes without fused multiply-add: Eigen is compiled for the baseline instruction set.
constexpr double kEigenOperationsPerSecond = 12e9;

}  // namespace

double PeakOperationsPerSecond(const Target& target) {
  const int lanes = target.Has(feature::kAvx512) ? 12 : target.Has(feature::kAvx2) ? 8 : 2;
  return kOperationsPerSecondPerLane * lanes;
}

double MemorySeconds(double bytes) { return bytes / kBytesPerSecond; }

double Seconds(const Problem& problem, double operations_per_second) {
  return problem.Operations() / operations_per_second + MemorySeconds(problem.BytesMoved());
}

double UsualSeconds(const Problem& problem, Backend backend, const Target& target) {
  switch (backend) {
    case Backend::kReference:
      return Seconds(problem, kReferenceOperationsPerSecond);
    case Backend::kEigen:
      return Seconds(problem, kEigenOperationsPerSecond);
    default:
      return Seconds(problem, 0.8 * PeakOperationsPerSecond(target));
  }
}

}  // namespace strop
