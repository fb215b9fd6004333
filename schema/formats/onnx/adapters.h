// What the table of operators calls for a node that is not simply the graph's own operator.
#pragma once

#include "schema/formats/onnx/node_import.h"

namespace strop::onnx {

// opset_changes.cc: the graph has the operator, but other opsets write it or mean it differently.
absl::Status ImportBatchNormalization(NodeImport& node);
absl::Status ImportBitShift(NodeImport& node);
absl::Status ImportCast(NodeImport& node);
absl::Status ImportClip(NodeImport& node);
absl::Status ImportConstantOfShape(NodeImport& node);
absl::Status ImportEyeLike(NodeImport& node);
absl::Status ImportGemm(NodeImport& node);
absl::Status ImportGridSample(NodeImport& node);
absl::Status ImportGroupNormalization(NodeImport& node);
absl::Status ImportOneHot(NodeImport& node);
absl::Status ImportPad(NodeImport& node);
absl::Status ImportRange(NodeImport& node);
absl::Status ImportResize(NodeImport& node);
absl::Status ImportRoiAlign(NodeImport& node);
absl::Status ImportSlice(NodeImport& node);
absl::Status ImportSoftmax(NodeImport& node);
absl::Status ImportSpaceToDepth(NodeImport& node);
absl::Status ImportSplit(NodeImport& node);
absl::Status ImportTopK(NodeImport& node);
absl::Status ImportUpsample(NodeImport& node);
absl::Status ImportWithAxes(NodeImport& node);

// spell_outs.cc: the graph lacks the operator, and others stand in for it.
absl::Status ImportCastLike(NodeImport& node);
absl::Status ImportConstant(NodeImport& node);
absl::Status ImportDropout(NodeImport& node);
absl::Status ImportFusedConv(NodeImport& node);
absl::Status ImportGlobalAveragePool(NodeImport& node);
absl::Status ImportGlobalLpPool(NodeImport& node);
absl::Status ImportGlobalMaxPool(NodeImport& node);
absl::Status ImportMeanVarianceNormalization(NodeImport& node);
absl::Status ImportScatter(NodeImport& node);
absl::Status ImportSwish(NodeImport& node);

}  // namespace strop::onnx
