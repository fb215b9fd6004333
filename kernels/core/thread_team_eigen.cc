#include <unsupported/Eigen/CXX11/ThreadPool>

#include <memory>

#include "kernels/core/thread_team.h"
#include "schema/os/process.h"

namespace strop {
namespace {

// One pool per calling thread, as with OpenMP, so that sessions never queue behind each other.
thread_local std::unique_ptr<Eigen::ThreadPool> pool;

}  // namespace

int ExchangeTeamSize(int threads) { return threads; }

void RunOnTeam(int tasks, absl::FunctionRef<void(int)> task) {
  // The workers do not exist in a forked child, so their pool can be neither used nor joined.
  [[maybe_unused]] static const bool kForkSafe = [] {
    OnFork(nullptr, nullptr, [] { [[maybe_unused]] const auto* abandoned = pool.release(); });
    return true;
  }();
  if (pool == nullptr || pool->NumThreads() < tasks - 1) {
    pool = std::make_unique<Eigen::ThreadPool>(tasks - 1);
  }
  struct Job {
    absl::FunctionRef<void(int)> task;
    Eigen::Barrier done;
  } job{task, Eigen::Barrier(tasks - 1)};
  for (int i = 1; i < tasks; ++i) {
    // Two words, which std::function holds without allocating.
    pool->Schedule([&job, i] {
      job.task(i);
      job.done.Notify();
    });
  }
  task(0);
  job.done.Wait();
}

}  // namespace strop
