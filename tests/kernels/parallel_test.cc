#include "kernels/core/parallel.h"

#include <atomic>
#include <thread>

#include "tests/support/testing.h"

namespace strop {
namespace {

constexpr int64_t kCostlyItem = 1 << 20;

void CheckManyJobs(int threads) {
  Random random(threads);
  std::vector<std::atomic<int>> busy(threads);
  for (int job = 0; job < 300; ++job) {
    std::vector<int> visits(random.Int(1, 70));
    ParallelFor(std::ssize(visits), random.Pick<int64_t>({1, 500, kCostlyItem}),
                [&](Region region) {
                  EXPECT_EQ(busy.at(region.worker)++, 0);
                  EXPECT_EQ(ThreadCount(), 1);
                  for (int64_t i = region.begin; i < region.end; ++i) ++visits[i];
                  --busy[region.worker];
                });
    ASSERT_EQ(visits, std::vector(visits.size(), 1));
  }
}

TEST(ParallelFor, VisitsEachItemOnceWithScratchOfItsOwn) {
  for (const int threads : {1, 2, 5}) {
    const ThreadScope scope(threads);
    for (const bool on_team : {false, true}) {
      const OpenMpTeamScope team(on_team);
      CheckManyJobs(threads);
    }
  }
}

TEST(ParallelFor, CallersOfDifferentWidthsShareTheWorkers) {
  std::vector<std::jthread> callers;
  callers.reserve(6);
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([threads = 2 + caller % 3] {
      for (int life = 0; life < 3; ++life) {
        const ThreadScope scope(threads);
        CheckManyJobs(threads);
      }
    });
  }
}

TEST(ParallelFor, OthersTakeOverFromAWorkerThatIsHeldUp) {
  constexpr int kItems = 8;
  const ThreadScope scope(2);
  std::atomic<int> done = 0;
  ParallelFor(kItems, kCostlyItem, [&](Region region) {
    // The first item ends only after all the rest, some of which start out as the same worker's.
    while (region.begin == 0 && done < kItems - 1) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, kItems);
}

TEST(ParallelFor, WhatAWorkerThrowsReachesTheCaller) {
  const ThreadScope scope(2);
  const auto until_a_worker_throws = [] {
    while (true) {
      ParallelFor(2, kCostlyItem, [](Region region) {
        if (region.worker == 1) throw std::bad_alloc();
        std::this_thread::yield();
      });
    }
  };
  EXPECT_THROW(until_a_worker_throws(), std::bad_alloc);
  EXPECT_EQ(ThreadCount(), 2);
}

TEST(ParallelFor, WorkersWakeAfterAPause) {
  const ThreadScope scope(2);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::atomic<bool> helped = false;
    while (!helped) {
      ParallelFor(2, kCostlyItem, [&](Region region) {
        if (region.worker == 1) helped = true;
        std::this_thread::yield();
      });
    }
    EXPECT_EQ(ThreadCount(), 2);
  }
}

}  // namespace
}  // namespace strop
