// Reads the two ways in which ai.onnx.ml describes trees. `type` is float32 or float64.
#pragma once

#include "schema/formats/onnx/node_import.h"
#include "schema/ops/trees.h"

namespace strop::onnx {

// Up to opset 4: nodes and leaves are in one list, with ids. The attributes of the weights start
// with `prefix`, which is "class" or "target".
absl::StatusOr<TreeEnsembleParams> TakeTreesWithIds(NodeImport& node, absl::string_view prefix,
                                                    DataType type, int64_t targets);

// From opset 5: splits and leaves are in lists of their own, and are known by their places.
absl::StatusOr<TreeEnsembleParams> TakeTreesWithPlaces(NodeImport& node, DataType type,
                                                       int64_t targets);

}  // namespace strop::onnx
