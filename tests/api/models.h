// Small models for the tests of the public API, which sees them only as files.
#pragma once

#include <string>

#include "schema/graph/model_definition.h"
#include "strop/strop.hpp"

namespace strop {

// The content of its .strop file.
std::string Serialized(const ModelDefinition& definition);
Model Loaded(const ModelDefinition& definition);

// y = x + x, in float32.
ModelDefinition Doubler(Shape shape);
// Returns its input.
ModelDefinition Mirror(TensorType type, PortMetadata metadata = {});

template <typename T>
auto Copied(View<T> view) {
  return std::vector<std::remove_const_t<T>>(view.begin(), view.end());
}

// While one lives, this thread's calls to operator new are counted, or made to fail.
class AllocationWatch {
 public:
  explicit AllocationWatch(bool fail = false);
  ~AllocationWatch();
  int count() const { return count_; }
  // False if the allocation must fail.
  static bool Allows();

 private:
  bool fail_;
  int count_ = 0;
};

}  // namespace strop
