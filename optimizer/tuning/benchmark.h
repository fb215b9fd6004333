// Microbenchmarks of the kernels that could run one node, for autotuning.
#pragma once

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"

#include "optimizer/tuning/candidate_runner.h"
#include "optimizer/tuning/results.h"

namespace strop {

// The tuner's clock, which tests replace.
class TuningClock {
 public:
  virtual ~TuningClock() = default;
  // In seconds, from any start.
  virtual double Now();
  // The seconds that `run` takes. It runs the kernel of `choice` once.
  virtual double Time(const Choice& choice, absl::FunctionRef<void()> run);
};

// A node to be tuned.
struct TuningTask {
  Problem plain;
  int threads = 1;
  // What the cost model picked.
  const KernelDef* default_kernel = nullptr;
  Placement default_placement;

  Target target() const { return HostTarget().WithThreads(threads); }
};

// The kernels worth timing, in each layout that they support. The cost model's pick comes first.
std::vector<Choice> ListTuningCandidates(const TuningTask& task);

// Benchmarks kernels with the caches as warm or cold as they would be in one model.
class KernelBenchmark {
 public:
  // `weight_traffic` is the model's WeightTraffic().
  KernelBenchmark(size_t weight_traffic, TuningClock& clock);

  // Checks each choice against the reference, and times the correct ones in interleaved rounds.
  // Gives nothing if the deadline leaves no time for that, or if the first choice is wrong.
  TuningResults Measure(const TuningTask& task, const std::vector<Choice>& choices,
                        double deadline);

 private:
  struct TimedCandidate {
    CandidateRunner runner;
    double best_seconds;
    bool is_active = true;
  };

  std::vector<TimedCandidate> PrepareAndVerify(const TuningTask& task,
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
