#include "kernels/core/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "absl/cleanup/cleanup.h"

#include "kernels/core/float_mode.h"
#include "kernels/core/thread_team.h"

namespace strop {
namespace {

// The least cost of a share on OpenMP: some microseconds of work, which is what starting a team
// takes.
constexpr double kLeastCostOnTeam = 16384;
// The least cost of a share on the thread pool: about a microsecond. More shares balance the load
// better, but each has its own set-up.
constexpr double kLeastCostOnPool = 4096;
constexpr int kMostPiecesPerThread = 8;

thread_local int thread_count = 1;
thread_local bool uses_team = false;
thread_local ThreadScope* innermost_scope = nullptr;

}  // namespace

ThreadScope::ThreadScope(int threads)
    : threads_(threads),
      outer_threads_(std::exchange(thread_count, threads)),
      outer_(std::exchange(innermost_scope, this)),
      outer_openmp_(ExchangeTeamSize(threads)) {}

ThreadScope::~ThreadScope() {
  thread_count = outer_threads_;
  innermost_scope = outer_;
  ExchangeTeamSize(outer_openmp_);
}

const ThreadPoolLease& ThreadScope::lease() { return lease_ ? *lease_ : lease_.emplace(threads_); }

OpenMpTeamScope::OpenMpTeamScope(bool wanted) : outer_(std::exchange(uses_team, wanted)) {}

OpenMpTeamScope::~OpenMpTeamScope() { uses_team = outer_; }

int ThreadCount() { return thread_count; }

void ParallelFor(int64_t count, int64_t item_cost, absl::FunctionRef<void(Region)> body) {
  if (count <= 0) return;
  const int threads = thread_count;
  if (threads == 1) return body({0, count, 0});
  const double worth = static_cast<double>(count) * static_cast<double>(item_cost) /
                       (uses_team ? kLeastCostOnTeam : kLeastCostOnPool);
  const int most = uses_team ? threads : kMostPiecesPerThread * threads;
  auto shares =
      static_cast<int>(std::min({worth, static_cast<double>(count), static_cast<double>(most)}));
  shares = std::max(shares, 1);
  if (shares > threads && shares < count) shares -= shares % threads;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  const auto run = [&](int64_t share, int worker) {
    try {
      body({count * share / shares, count * (share + 1) / shares, worker});
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  };
  thread_count = 1;
  const absl::Cleanup restore = [threads] { thread_count = threads; };
  if (shares == 1) {
    run(0, 0);
  } else if (!uses_team) {
    innermost_scope->lease().Run(shares, run);
  } else {
    const FloatMode mode = CurrentFloatMode();
    RunOnTeam(shares, [&](int share) {
      const FloatModeScope like_caller(mode);
      run(share, share);
    });
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace strop
