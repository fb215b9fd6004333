#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/common/commands.h"
#include "apps/common/inputs/inputs.h"
#include "strop/strop.hpp"

namespace strop::cli {

// The calibration samples in a folder, in the order of their paths. For a model with one input
// that is every array, picture and sound file, at any depth. For a model with more, it is each
// folder inside, with files that are named after the inputs, or else sort in their order.
class SampleFolder {
 public:
  // The arguments must outlive this.
  SampleFolder(const std::string& path, const Session& session, const Arguments& arguments);

  size_t size() const { return samples_.size(); }
  // Gives the session a sample exactly as `strop run` would. The data lasts until the next call.
  void FeedSample(size_t sample, Session& session);

 private:
  const Arguments& arguments_;
  // A file for each input.
  std::vector<std::vector<std::string>> samples_;
  std::optional<Inputs> latest_;
};

}  // namespace strop::cli
