#include "optimizer/passes/passes.h"

namespace strop {

// Each is defined beside its rules, and used only here.
Pass FoldConstantsPass();
Pass RemoveDeadNodesPass();
Pass MergeDuplicatesPass();
Pass RemoveNoOpsPass();
Pass SimplifyShapesPass();
Pass InlineBranchesPass();
Pass MergeReshapesPass();
Pass MergeMovementPass();
Pass RecognizeLayerNormPass();
Pass RecognizeBatchNormPass();
Pass RecognizeGroupNormPass();
Pass RecognizeActivationPass();
Pass RecognizeSoftmaxPass();
Pass FuseAttentionPass();
Pass InterleaveHeadsPass();
Pass UnflattenGemmPass();
Pass SinkReshapesPass();
Pass LookUpRowsPass();
Pass SinkTransposesPass();
Pass KeepQuantizedPass();
Pass FuseQuantizedPass();
Pass FoldSmallDequantizedPass();
Pass FoldBatchNormPass();
Pass FoldScaleAndBiasPass();
Pass FusePaddingPass();
Pass FuseResidualPass();
Pass FuseActivationPass();
Pass FuseElementwisePass();

namespace {

// Any rewrite can leave work for these.
Phase WithCleanup(const Phase& others) {
  Phase phase = {RemoveDeadNodesPass(), FoldConstantsPass(),  InlineBranchesPass(),
                 RemoveNoOpsPass(),     MergeReshapesPass(),  SimplifyShapesPass(),
                 MergeMovementPass(),   MergeDuplicatesPass()};
  phase.insert(phase.end(), others.begin(), others.end());
  return phase;
}

Phase WithRecognition(const Phase& others) {
  Phase phase = {RecognizeLayerNormPass(), RecognizeActivationPass(), RecognizeSoftmaxPass()};
  phase.insert(phase.end(), others.begin(), others.end());
  return WithCleanup(phase);
}

}  // namespace

const std::vector<Phase>& AllPhases() {
  static const auto& phases = *new std::vector<Phase>{
      // Patterns show only once constants are folded and shapes are understood.
      WithCleanup({}),
      // Before a sinking transpose can rename the axes inside a pattern.
      WithRecognition({}),
      WithCleanup({SinkTransposesPass(), SinkReshapesPass()}),
      // Before any float fusion can get between a DequantizeLinear and its QuantizeLinear.
      {FoldConstantsPass(), KeepQuantizedPass(), FuseQuantizedPass()},
      WithRecognition({FoldSmallDequantizedPass()}),
      // Attention must find its products bare, and leaves transposes to merge.
      WithCleanup({FuseAttentionPass(), UnflattenGemmPass(), RecognizeBatchNormPass(),
                   RecognizeGroupNormPass(), LookUpRowsPass()}),
      // Weights can take a scale only while nothing else is fused behind them.
      {FoldBatchNormPass(), FoldScaleAndBiasPass(), FusePaddingPass()},
      {FuseResidualPass(), FuseActivationPass(), InterleaveHeadsPass()},
      // A chain hides its steps from every other rule.
      {FuseElementwisePass()},
  };
  return phases;
}

}  // namespace strop
