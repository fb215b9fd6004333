#include "kernels/core/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/core/crew.h"
#include "kernels/core/float_mode.h"
#include "kernels/core/thread_team.h"
#include "schema/os/process.h"

namespace strop {
namespace {

// Some microseconds of work, which is what starting a team costs.
constexpr double kLeastCostOnTeam = 16384;
// About one. More pieces even out the load better, but each has its own set-up.
constexpr double kLeastCostOnCrew = 4096;
constexpr int kMostPiecesPerThread = 8;

thread_local int thread_count = 1;
thread_local bool uses_team = false;
// By size. Each calling thread has its own, so that sessions never queue behind each other.
thread_local std::vector<std::unique_ptr<Crew>> crews;

Crew& CrewOf(int size) {
  for (const std::unique_ptr<Crew>& crew : crews) {
    if (crew->size() == size) return *crew;
  }
  // The workers do not exist in a forked child, so their crew can be neither used nor joined.
  [[maybe_unused]] static const bool kForkSafe = [] {
    OnFork(nullptr, nullptr, [] {
      for (std::unique_ptr<Crew>& crew : crews)
        [[maybe_unused]] const Crew* abandoned = crew.release();
      crews.clear();
    });
    return true;
  }();
  return *crews.emplace_back(std::make_unique<Crew>(size));
}

}  // namespace

ThreadScope::ThreadScope(int threads)
    : outer_(std::exchange(thread_count, threads)), outer_openmp_(ExchangeTeamSize(threads)) {}

ThreadScope::~ThreadScope() {
  thread_count = outer_;
  ExchangeTeamSize(outer_openmp_);
}

OneDnnTeamScope::OneDnnTeamScope(bool wanted) : outer_(std::exchange(uses_team, wanted)) {}

OneDnnTeamScope::~OneDnnTeamScope() { uses_team = outer_; }

int ThreadCount() { return thread_count; }

void ParallelFor(int64_t count, int64_t item_cost, absl::FunctionRef<void(Share)> body) {
  if (count <= 0) return;
  const int threads = thread_count;
  if (threads == 1) return body({0, count, 0});
  const double worth = static_cast<double>(count) * static_cast<double>(item_cost) /
                       (uses_team ? kLeastCostOnTeam : kLeastCostOnCrew);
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
  Crew* crew = shares > 1 && !uses_team ? &CrewOf(threads) : nullptr;
  thread_count = 1;
  if (shares == 1) {
    run(0, 0);
  } else if (crew != nullptr) {
    crew->Share(shares, run);
  } else {
    const FloatMode mode = CurrentFloatMode();
    RunOnTeam(shares, [&](int share) {
      const FloatModeScope like_caller(mode);
      run(share, share);
    });
  }
  thread_count = threads;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace strop
