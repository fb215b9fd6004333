#pragma once

#include "apps/common/inputs/feed.h"
#include "runtime/json/json.h"

namespace strop::cli {

std::vector<tools::PortFacts> InputsOf(const Session& session);

// All the inputs of one call. Keep it for as long as the session runs.
class Inputs {
 public:
  enum class Missing : uint8_t { kRefuse, kMakeUp };

  // Matches the files to the session's inputs, and decodes them.
  Inputs(const Session& session, const Arguments& arguments, Missing missing);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  // Sets shapes that the model accepts, prepares the session, and gives it the data.
  void FeedTo(Session& session);

  // After FeedTo: where each input came from, and what was done to it.
  std::string ToText() const;
  Json ToJson() const;
  // The data of an input, if it is bound and not written to the session's own buffer.
  const std::optional<Tensor>& bound(size_t input) const { return entries_[input].feed.bound; }

 private:
  struct Entry {
    const tools::PortFacts* port = nullptr;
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
  // The entries and their feeds point to these.
  std::vector<tools::PortFacts> ports_;
  std::vector<Entry> entries_;
};

}  // namespace strop::cli
