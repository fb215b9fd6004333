#pragma once

#include <vector>

#include "optimizer/quantizer/quantizer.h"

namespace strop {

// Adds up how far one tensor moves, over several samples.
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
  // By axis and index. Empty for an axis that is too long to be a list of different quantities.
  std::vector<std::vector<Totals>> slices_;
  double largest_change_ = 0;
  int reshaped_samples_ = 0;
};

}  // namespace strop
