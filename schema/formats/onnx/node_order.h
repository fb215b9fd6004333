#pragma once

#include <vector>

#include "schema/formats/onnx/messages.h"

namespace strop::onnx {

// The nodes in topological order, which is the file's own order if that is one. Refuses a cycle.
// Names that no node defines are left to the caller.
absl::StatusOr<std::vector<const NodeProto*>> InRunningOrder(const std::vector<NodeProto>& nodes);

// For NodeProto::captures. The nodes within must have theirs already.
Names OuterNames(const NodeProto& node);

// "node 'conv1' (Conv)", to begin a message.
std::string Describe(const NodeProto& node);

}  // namespace strop::onnx
