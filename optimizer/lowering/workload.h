#pragma once

#include "kernels/core/target.h"
#include "schema/graph/problem.h"

namespace strop {

// How much a node or a program has to do.
struct Workload {
  // Roughly, on one core.
  double seconds = 0;
  // Of its convolutions and GEMMs, whose kernels the sizes decide.
  double operations = 0;

  static Workload Of(const Problem& problem, const Target& target);
  // Every size in the graph must be a constant.
  static Workload Of(const Graph& graph, const Target& target);

  void Add(const Workload& other, double times = 1) {
    seconds += other.seconds * times;
    operations += other.operations * times;
  }
  // `threads`, or 1 if it is too small to gain from a thread pool.
  int ThreadsWorthUsing(int threads) const;
  // Whether kernels and layouts that were chosen for one will do for the other.
  bool IsNear(const Workload& other) const;
};

// Sizes are near if the arithmetic differs by at most this factor. Further apart, other kernels and
// layouts are often faster.
inline constexpr double kNearFactor = 8;

}  // namespace strop
