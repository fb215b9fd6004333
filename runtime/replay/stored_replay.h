// Finding a file's replay for this CPU, and its data.
#pragma once

#include "kernels/replay/program.h"
#include "schema/formats/strop/parts.h"

namespace strop::replay {

template <typename T>
absl::Span<const T> SpanOf(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? absl::Span<const T>(list->data(), list->size()) : absl::Span<const T>();
}

// The checked parts of a file. They point into it.
struct FoundReplay {
  size_t data_count() const {
    return plan->replay_data() != nullptr ? plan->replay_data()->size() : 0;
  }
  // Fills in data_count() spaces.
  absl::Status LocateData(bool verifies, Space* spaces) const;

  const stored::Model* model = nullptr;
  const stored::Plan* plan = nullptr;
  Features features = 0;
  absl::string_view weights;
  absl::string_view plans_part;
  absl::string_view packed;
};

absl::StatusOr<FoundReplay> FindReplay(absl::string_view file);

}  // namespace strop::replay
