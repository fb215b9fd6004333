#include "kernels/core/parallel.h"

#include <algorithm>
#include <utility>

#include "kernels/core/float_mode.h"
#include "kernels/core/thread_team.h"

namespace strop {
namespace {

// Some microseconds of work, which is what handing a share to a waiting thread costs.
constexpr double kLeastCostPerThread = 16384;

thread_local int thread_count = 1;

}  // namespace

ThreadScope::ThreadScope(int threads)
    : outer_(std::exchange(thread_count, threads)), outer_openmp_(ExchangeTeamSize(threads)) {}

ThreadScope::~ThreadScope() {
  thread_count = outer_;
  ExchangeTeamSize(outer_openmp_);
}

int ThreadCount() { return thread_count; }

void ParallelFor(int64_t count, int64_t item_cost, absl::FunctionRef<void(Share)> body) {
  if (count <= 0) return;
  if (thread_count == 1) return body({0, count, 0});
  const double worth =
      static_cast<double>(count) * static_cast<double>(item_cost) / kLeastCostPerThread;
  const auto shares = static_cast<int>(
      std::min({worth, static_cast<double>(count), static_cast<double>(thread_count)}));
  const int outer = std::exchange(thread_count, 1);
  if (shares <= 1) {
    body({0, count, 0});
  } else {
    const FloatMode mode = CurrentFloatMode();
    RunOnTeam(shares, [&](int share) {
      const FloatModeScope like_caller(mode);
      body({count * share / shares, count * (share + 1) / shares, share});
    });
  }
  thread_count = outer;
}

}  // namespace strop
