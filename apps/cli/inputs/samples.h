#pragma once

#include <string>
#include <vector>

#include "apps/common/commands.h"
#include "schema/tensor/tensor.h"
#include "strop/strop.hpp"

namespace strop::cli {

// The calibration samples in a folder, in the order of their paths. For a model with one input
// that is every array, picture and sound file, at any depth. For a model with more, it is each
// folder inside, with files that are named after the inputs, or else sort in their order.
class SampleFolder {
 public:
  // The session and the arguments must outlive this.
  SampleFolder(const std::string& path, Session& session, const Arguments& arguments);

  size_t size() const { return samples_.size(); }
  // The inputs, exactly as `strop run` would give them to the model.
  std::vector<Tensor> Load(size_t sample);

 private:
  Session& session_;
  const Arguments& arguments_;
  // A file for each input.
  std::vector<std::vector<std::string>> samples_;
  bool loaded_any_ = false;
};

}  // namespace strop::cli
