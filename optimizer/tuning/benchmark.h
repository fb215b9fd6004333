// Timing the kernels that could run one node.
#pragma once

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"

#include "optimizer/tuning/candidate_runner.h"
#include "optimizer/tuning/results.h"

namespace strop {

// The tuner's sense of time, which tests replace.
class TuningClock {
 public:
  virtual ~TuningClock() = default;
  // In seconds, from any start.
  virtual double Now();
  // How long `run` takes, which runs the choice once.
  virtual double Time(const Choice& choice, absl::FunctionRef<void()> run);
};

// A node to be tuned.
struct TuningTask {
  Problem plain;
  int threads = 1;
  // What the cost model picked.
  const KernelDef* default_kernel = nullptr;
  Placement default_placement;
};

// The kernels with a chance to win, in each native placement. The cost model's pick comes first.
std::vector<Choice> ListTuningCandidates(const TuningTask& task);

// Holds contests among the kernels of one model.
class KernelBenchmark {
 public:
  // `weight_traffic` is the model's.
  KernelBenchmark(size_t weight_traffic, TuningClock& clock);

  // Checks each contender against the reference, and times the right ones in turns. Gives nothing
  // if the deadline leaves no time for that, or the first contender is wrong.
  TuningResults Measure(const TuningTask& task, const std::vector<Choice>& choices,
                        double deadline);

 private:
  struct TimedCandidate {
    CandidateRunner runner;
    double best_seconds;
    bool is_active = true;
  };

  std::vector<TimedCandidate> PrepareAndVerify(const Problem& plain,
                                               const std::vector<Choice>& choices, double deadline);
  void RunRound(std::vector<TimedCandidate>& candidates, int round);
  void ReserveScratch(size_t size);
  void Evict(size_t size);

  size_t weight_traffic_;
  WeightPlace weights_;
  TuningClock& clock_;
  std::shared_ptr<std::byte> scratch_;
  size_t scratch_bytes_ = 0;
  // Reading it pushes weights out of the caches, as the other layers would.
  std::vector<char> eviction_buffer_;
};

}  // namespace strop
