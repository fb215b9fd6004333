#include "kernels/core/thread_pool.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/core/backoff.h"
#include "kernels/core/thread_team.h"
#include "kernels/core/work_queues.h"
#include "schema/os/process.h"
#include "schema/os/threads.h"

namespace strop {
namespace {

// The worker threads, and one set of work queues for each job that runs at the same time.
class ThreadPool {
 public:
  // Resize(0) must come first.
  ~ThreadPool() {
    while (const Entry* entry = entries_) {
      entries_ = entry->next;
      delete entry;
    }
  }

  int worker_count() const { return wanted_; }

  // Must not be called concurrently. A worker that is stopping first finishes its current work.
  void Resize(int workers) {
    threads_.reserve(workers);
    {
      const std::lock_guard lock(sleep_mutex_);
      wanted_ = workers;
    }
    if (workers < std::ssize(threads_)) wake_.notify_all();
    for (; std::ssize(threads_) > workers; threads_.pop_back()) threads_.back().join();
    try {
      while (std::ssize(threads_) < workers) {
        threads_.emplace_back([this, index = static_cast<int>(threads_.size())] { Serve(index); });
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system refused a thread. The other workers steal its pieces.
    }
  }

  void Run(int threads, uint32_t pieces, ThreadPoolLease::Task task) {
    WorkQueues& queues = OwnQueues(threads);
    queues.Start(pieces, task);
    // Prevents a lost wake-up: either this thread sees that a worker is going to sleep, or that
    // worker sees the job.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (sleepers_ > 0 && queues.unattended() > 0) Wake(queues.unattended());
    queues.Finish();
  }

 private:
  // The list only grows, so workers walk it without a lock.
  struct Entry {
    WorkQueues queues;
    Entry* next = nullptr;
  };

  // The queue that a worker is attached to. It stays attached between jobs, and so gets the same
  // part of each tensor, which is still in its cache.
  struct Post {
    WorkQueues* queues = nullptr;
    int queue = 0;

    void Leave() {
      if (queues != nullptr) std::exchange(queues, nullptr)->Leave(queue);
    }
  };

  WorkQueues& OwnQueues(int size) {
    for (Entry* entry = entries_; entry != nullptr; entry = entry->next) {
      if (entry->queues.size() == size && entry->queues.TryToOwn()) return entry->queues;
    }
    auto* entry = new Entry{WorkQueues(size), entries_};
    entry->queues.TryToOwn();
    while (!entries_.compare_exchange_weak(entry->next, entry)) continue;
    return entry->queues;
  }

  // Null if no queue with pieces lacks a worker.
  Post FindUnattended() const {
    for (Entry* entry = entries_; entry != nullptr; entry = entry->next) {
      if (const int queue = entry->queues.FindUnattended()) return {&entry->queues, queue};
    }
    return {};
  }

  void Serve(int index) {
    Post post;
    for (Backoff backoff; index < wanted_.load(std::memory_order_relaxed); backoff.Wait()) {
      if (post.queues != nullptr && post.queues->HasPieces(post.queue)) {
        post.queues->Work(post.queue);
        backoff = {};
      } else if (const Post other = FindUnattended(); other.queues != nullptr) {
        if (!other.queues->TryToAttend(other.queue)) continue;
        post.Leave();
        post = other;
        backoff = {};
      } else if (backoff.ShouldSleep()) {
        post.Leave();
        Sleep(index);
        backoff = {};
      }
    }
    post.Leave();
  }

  void Sleep(int index) {
    std::unique_lock lock(sleep_mutex_);
    ++sleepers_;
    if (FindUnattended().queues == nullptr) {
      wake_.wait(lock, [&] { return wake_ups_ > 0 || index >= wanted_; });
    }
    if (wake_ups_ > 0) {
      --wake_ups_;
    } else {
      --sleepers_;
    }
  }

  // Wakes at most `count` workers, since the pool may be larger than this job needs.
  void Wake(int count) {
    {
      const std::lock_guard lock(sleep_mutex_);
      count = std::min<int>(count, sleepers_);
      sleepers_ -= count;
      wake_ups_ += count;
      if (sleepers_ == 0) count = -1;
    }
    if (count < 0) wake_.notify_all();
    for (; count > 0; --count) wake_.notify_one();
  }

  std::vector<std::thread> threads_;
  // Workers with this index or a higher one must stop.
  std::atomic<int> wanted_ = 0;
  std::atomic<Entry*> entries_ = nullptr;

  std::mutex sleep_mutex_;
  std::condition_variable wake_;
  // Each worker inside Sleep counts in one of these: as still asleep, or as told to wake.
  std::atomic<int> sleepers_ = 0;
  int wake_ups_ = 0;
};

struct PoolOwner {
  // Guards the rest. Workers never take it, so they can be joined under it.
  std::mutex mutex;
  // The thread count of each live lease.
  std::vector<int> leases;
  // Null until a lease has work.
  std::atomic<ThreadPool*> pool = nullptr;
};

PoolOwner& ThePoolOwner() {
  static PoolOwner& owner = *[] {
    auto* made = new PoolOwner;
    // The workers do not exist in a forked child, so their pool can be neither used nor joined.
    OnFork([] { ThePoolOwner().mutex.lock(); }, [] { ThePoolOwner().mutex.unlock(); },
           [] {
             ThePoolOwner().pool = nullptr;
             ThePoolOwner().mutex.unlock();
           });
    return made;
  }();
  return owner;
}

}  // namespace

ThreadPoolLease::ThreadPoolLease(int threads) : threads_(threads) {
  PoolOwner& owner = ThePoolOwner();
  const std::lock_guard lock(owner.mutex);
  owner.leases.push_back(threads);
}

ThreadPoolLease::~ThreadPoolLease() {
  if (WereOtherThreadsEnded()) return;
  PoolOwner& owner = ThePoolOwner();
  std::unique_lock lock(owner.mutex);
  owner.leases.erase(std::ranges::find(owner.leases, threads_));
  const int workers = owner.leases.empty() ? 0 : std::ranges::max(owner.leases) - 1;
  if (ThreadPool* pool = owner.pool; pool != nullptr && workers < pool->worker_count()) {
    pool->Resize(workers);
  }
  if (!owner.leases.empty()) return;
  delete owner.pool.exchange(nullptr);
  lock.unlock();
  StopOwnTeam();
}

void ThreadPoolLease::Run(uint32_t pieces, Task task) const {
  PoolOwner& owner = ThePoolOwner();
  ThreadPool* pool = owner.pool;
  if (pool == nullptr || pool->worker_count() < threads_ - 1) {
    const std::lock_guard lock(owner.mutex);
    if (owner.pool == nullptr) owner.pool = new ThreadPool;
    pool = owner.pool;
    pool->Resize(std::max(pool->worker_count(), threads_ - 1));
  }
  pool->Run(threads_, pieces, task);
}

}  // namespace strop
