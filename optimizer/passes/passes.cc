#include "optimizer/passes/passes.h"

namespace strop {

const std::vector<Phase>& AllPhases() {
  static const auto& phases = *new std::vector<Phase>{
      // Patterns show only once constants are folded and transposes are out of the way.
      {RemoveDeadNodesPass(), FoldConstantsPass(), RemoveNoOpsPass(), MergeReshapesPass(),
       SinkTransposesPass(), MergeDuplicatesPass()},
      // Before any float fusion can get between a DequantizeLinear and its QuantizeLinear.
      {FoldConstantsPass(), KeepQuantizedPass(), FuseQuantizedPass()},
      {FoldSmallDequantizedPass(), FoldConstantsPass(), RemoveNoOpsPass(), MergeReshapesPass(),
       MergeDuplicatesPass()},
      // Weights can take a scale only while nothing else is fused behind them.
      {FoldBatchNormPass(), FoldScaleAndBiasPass(), FusePaddingPass()},
      {FuseResidualPass(), FuseActivationPass()},
      // A chain hides its steps from every other rule.
      {FuseElementwisePass()},
  };
  return phases;
}

}  // namespace strop
