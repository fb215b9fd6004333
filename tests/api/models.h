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

// A convolution, then a softmax, on a picture of 16 channels and any size.
ModelDefinition PictureModel();
// Runs it on a picture of the given size, which has the same numbers each time.
std::vector<float> RunOnPicture(Session& session, int64_t height, int64_t width);

}  // namespace strop
