// A .strop file as the replay-only library loads it: no graph, only the steps of one stored plan.
#pragma once

#include <atomic>
#include <memory>

#include "kernels/replay/program.h"
#include "schema/formats/strop/parts.h"

namespace strop::replay {

struct Limits {
  // 0 for the default, or for no limit.
  int threads = 0;
  uint64_t memory_bytes = 0;
  double seconds_per_run = 0;
};

// An input or output, and what the graph part declares about it.
struct ModelPort : Port {
  const char* name() const { return TextOf(declared->name()); }
  // "" for one that is absent.
  static const char* TextOf(const flatbuffers::String* text) {
    return text != nullptr ? text->c_str() : "";
  }

  const stored::Port* declared = nullptr;
  const char* alias = "";
  absl::Span<const float> scales;
  absl::Span<const int64_t> zero_points;
  // They are equally long.
  absl::Span<const float> mean;
  absl::Span<const float> deviation;
};

// Immutable, but for its counts. It is one block of memory, and points into the file for the rest.
class Model {
 public:
  struct Releaser {
    void operator()(const Model* model) const;
  };
  // Each holder counts, and the last frees the model.
  using Pointer = std::unique_ptr<const Model, Releaser>;

  struct Source {
    // It starts at a multiple of 16.
    Bytes file;
    bool verifies_weights = true;
    // Whether it is Strop's own copy, so that the pages that no step reads may go.
    bool is_own_copy = false;
  };

  // Refuses any other file than one with a replay for this CPU, and says why.
  static absl::StatusOr<Pointer> Load(Source source, const Limits& limits);
  Pointer Share() const;

  // Counts a session's memory against the limit.
  absl::Status Charge(uint64_t bytes) const;
  void Refund(uint64_t bytes) const { charged_ -= bytes; }

  const stored::Signature& signature() const { return *stored->signatures()->Get(0); }

  Bytes file;
  const stored::Model* stored = nullptr;
  Limits limits;
  // This CPU, with only the features that the weights are packed for.
  Target target;
  Header header;
  absl::Span<const ModelPort> inputs;
  absl::Span<const ModelPort> outputs;
  Program program;

 private:
  mutable std::atomic<int> holders_ = 1;
  mutable std::atomic<uint64_t> charged_ = 0;
};

// For a large file, before it is read.
absl::Status CheckFileStart(absl::string_view start);

}  // namespace strop::replay
