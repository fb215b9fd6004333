#pragma once

#include "apps/common/inputs/feed.h"
#include "runtime/json/json.h"

namespace strop::cli {

// All the inputs of one call. Keep it for as long as the session runs.
class Inputs {
 public:
  enum class Missing : uint8_t { kRefuse, kMakeUp };

  // Matches the files to the session's inputs, and decodes them.
  Inputs(const Session& session, const Arguments& arguments, Missing missing);

  // Sets shapes that the model accepts, prepares the session, and gives it the data.
  void FeedTo(Session& session);

  // After FeedTo: where each input came from, and what was done to it.
  std::string ToText() const;
  Json ToJson() const;
  // After FeedTo, and only for inputs from files: the data as the model sees it.
  std::vector<Tensor> ToTensors(Session& session) const;

 private:
  struct Entry {
    const Port* port = nullptr;
    Feed feed;
    Dims dims;
    std::vector<std::string> steps;
  };

  void SettleShapes(Session& session);
  void SetShapes(Session& session, size_t trial);
  // Errors about an input begin with its file, or if it has none with the model's.
  const std::string& PathOf(const Entry& entry) const {
    return entry.feed.path.empty() ? model_path_ : entry.feed.path;
  }

  std::string model_path_;
  std::vector<Entry> entries_;
};

}  // namespace strop::cli
