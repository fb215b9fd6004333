#pragma once

#include <functional>
#include <memory>
#include <thread>

namespace strop::ort {

// Runs tasks in order, on a thread that starts with the first.
class TaskQueue {
 public:
  TaskQueue();
  // Waits for the tasks, unless one of them is the caller. Those after it are then dropped.
  ~TaskQueue();

  // From any thread. The task must not throw.
  void Add(std::function<void()> task);

 private:
  struct State;
  static void Work(const std::shared_ptr<State>& state);

  // The thread shares it, and so may outlive the queue.
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace strop::ort
