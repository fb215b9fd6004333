// Autotuning: finds the fastest kernel for each layer by timing the candidates.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "optimizer/tuning/benchmark.h"

namespace strop {

struct TuningProgress {
  // Counts of distinct problems; `done` includes any that could not be timed.
  int done = 0;
  int total = 0;
  // The latest node, and what it took with the cost model's kernel and with the fastest.
  std::string node;
  KernelTime usual;
  KernelTime fastest;
};

// Tunes the convolutions and GEMMs of one model, the most expensive first.
class Tuner {
 public:
  // `weight_traffic` is the model's WeightTraffic().
  Tuner(size_t weight_traffic, TuningClock& clock)
      : weights_(PlaceOfWeights(weight_traffic)),
        clock_(clock),
        benchmark_(weight_traffic, clock) {}

  // Collects the graph's tunable problems. It is an Example's.
  absl::Status AddGraph(const Graph& graph, int threads);
  int problem_count() const { return static_cast<int>(problems_.size()); }
  int tuned_count() const { return tuned_count_; }

  // Problems that `known` has are timed again only after all others.
  TuningResults Run(double deadline, const TuningResults& known = {},
                    const std::function<void(const TuningProgress&)>& report = nullptr);
  // For `report` to call: Run then returns what it has so far.
  void Stop() { stopped_ = true; }

 private:
  struct DistinctProblem {
    TuningTask task;
    std::string node;
    // The estimated time of all the nodes that have this problem, which sets its priority.
    double seconds = 0;
  };

  WeightPlace weights_;
  TuningClock& clock_;
  KernelBenchmark benchmark_;
  std::map<TuningKey, DistinctProblem> problems_;
  int tuned_count_ = 0;
  bool stopped_ = false;
};

}  // namespace strop
