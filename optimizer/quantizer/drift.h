// Quantization error: how far a tensor drifts from its float original.
#pragma once

#include <vector>

#include "optimizer/quantizer/quantizer.h"

namespace strop {

// A copy whose random operators have the seeds from `seed` on, so that two copies draw alike.
absl::StatusOr<Graph> WithSeededNoise(const Graph& source, float seed = 0);

// Accumulates the error of one tensor over several samples.
class DriftMeter {
 public:
  void Add(const Tensor& original, const Tensor& changed);
  OutputDrift Result(std::string name) const;

 private:
  struct Totals {
    // Sums of squares.
    double signal = 0;
    double change = 0;
    double peak = 0;
    int64_t count = 0;

    void Add(const Totals& other);
    double RelativeError() const;
  };

  static double WorstPartError(std::vector<Totals> slices);

  Totals whole_;
  // Totals of each slice, by axis and index. Empty for an axis so long that its indices cannot
  // stand for different quantities.
  std::vector<std::vector<Totals>> slices_;
  double largest_change_ = 0;
  int reshaped_samples_ = 0;
};

}  // namespace strop
