#include "schema/ops/families.h"

#include <array>

#include "schema/ops/math/families.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/quantized/dynamic.h"
#include "schema/ops/quantized/lstm_cell.h"
#include "schema/ops/registry.h"

namespace strop {

absl::Span<const Family<OpList>> OpFamilies() {
  static constexpr std::array kFamilies = {
      IfListed("operators/activations", DefineActivationOps),
      IfListed("operators/attention", DefineAttentionOp),
      IfListed("operators/blocks", DefineBlockOps),
      IfListed("operators/chain", DefineChainOp),
      IfListed("operators/control_flow", DefineControlFlowOps),
      IfListed("operators/convolution", DefineConvolutionOps),
      IfListed("operators/custom", DefineCustomOp),
      IfListed("operators/detection", DefineDetectionOp),
      IfListed("operators/determinant", DefineDeterminantOp),
      IfListed("operators/elementwise", DefineElementwiseOps),
      IfListed("operators/folding", DefineFoldingOps),
      IfListed("operators/fourier", DefineFourierOps),
      IfListed("operators/generating", DefineGeneratingOps),
      IfListed("operators/indexing", DefineIndexingOps),
      IfListed("operators/matrix", DefineMatrixOps),
      IfListed("operators/normalizations", DefineNormalizationOps),
      IfListed("operators/pooling", DefinePoolingOps),
      IfListed("operators/random", DefineRandomOps),
      IfListed("operators/rearranging", DefineRearrangingOps),
      IfListed("operators/recurrent", DefineRecurrentOps),
      IfListed("operators/reductions", DefineReductionOps),
      IfListed("operators/reshaping", DefineReshapingOps),
      IfListed("operators/resize", DefineResizeOp),
      IfListed("operators/rotary", DefineRotaryOp),
      IfListed("operators/sampling", DefineSamplingOps),
      IfListed("operators/selection", DefineSelectionOps),
      IfListed("operators/slicing", DefineSlicingOps),
      IfListed("operators/squeeze_excite", DefineSqueezeExciteOp),
      IfListed("operators/transpose", DefineTransposeOps),
      IfListed("operators/trees", DefineTreeEnsembleOp),
      IfListed("operators/quantized", DefineQuantizedOps),
      IfListed("operators/quantized_dynamic", DefineDynamicOps),
      IfListed("operators/quantized_lstm", DefineQuantizedLstmCell),
  };
  return kFamilies;
}

void DefineAllOps(OpList& ops) {
  for (const Family<OpList>& family : OpFamilies()) {
    if (family.add != nullptr) family.add(ops);
  }
  for (OpDef& op : ops) op.picks_elements |= op.reshapes;
}

}  // namespace strop
