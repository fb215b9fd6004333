#include "apps/drop_in/onnxruntime/task_queue.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace strop::ort {

struct TaskQueue::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  bool is_stopping = false;
};

TaskQueue::TaskQueue() : state_(std::make_shared<State>()) {}

TaskQueue::~TaskQueue() {
  std::unique_lock lock(state_->mutex);
  if (!thread_.joinable()) return;
  state_->is_stopping = true;
  if (thread_.get_id() == std::this_thread::get_id()) {
    state_->tasks.clear();
    thread_.detach();
    return;
  }
  lock.unlock();
  state_->changed.notify_one();
  thread_.join();
}

void TaskQueue::Add(std::function<void()> task) {
  const std::lock_guard lock(state_->mutex);
  if (!state_->is_stopping && !thread_.joinable()) thread_ = std::thread(Work, state_);
  state_->tasks.push_back(std::move(task));
  state_->changed.notify_one();
}

void TaskQueue::Work(const std::shared_ptr<State>& state) {
  while (true) {
    std::unique_lock lock(state->mutex);
    state->changed.wait(lock, [&] { return state->is_stopping || !state->tasks.empty(); });
    if (state->tasks.empty()) return;
    const std::function<void()> task = std::move(state->tasks.front());
    state->tasks.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace strop::ort
