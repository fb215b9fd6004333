// One run: checks the client's values, and moves them through a Strop session.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "apps/drop_in/onnxruntime/model_description.h"
#include "apps/drop_in/onnxruntime/run_options.h"
#include "apps/drop_in/onnxruntime/value.h"
#include "strop/strop.hpp"

namespace strop::ort {

struct Feed {
  size_t input;
  OrtValue value;
};

struct Fetch {
  size_t output;
  // The result. A tensor that is here before the run receives it, if it has the right shape.
  OrtValue value;
  // The client gave that tensor, so another shape is an error.
  bool is_preallocated = false;
};

// Any number of threads may run at once. Each borrows a Strop session, so there come to be as many
// as there have been runs at one time.
class Runner {
 public:
  Runner(Model model, ModelDescription description);
  ~Runner();

  const ModelDescription& description() const { return description_; }
  void Run(std::span<const Feed> feeds, std::span<Fetch> fetches, Termination* termination);

 private:
  class Worker;

  Model model_;
  ModelDescription description_;
  BufferPool output_memory_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> idle_;
};

}  // namespace strop::ort
