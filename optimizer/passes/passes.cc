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
Pass RecognizePhasePass();
Pass FuseAttentionPass();
Pass ReadCacheInPlacePass();
Pass RecognizeRotaryPass();
Pass InterleaveHeadsPass();
Pass UnflattenGemmPass();
Pass SinkReshapesPass();
Pass LookUpRowsPass();
Pass SinkTransposesPass();
Pass KeepBlocksPackedPass();
Pass ShrinkBlockParametersPass();
Pass KeepQuantizedPass();
Pass FuseQuantizedPass();
Pass FuseDynamicQuantizationPass();
Pass ShareTiedTablesPass();
Pass FoldSmallDequantizedPass();
Pass FoldBatchNormPass();
Pass FoldScaleAndBiasPass();
Pass FusePaddingPass();
Pass ConvolveBeforeResizePass();
Pass FuseResidualPass();
Pass FuseActivationPass();
Pass ShuffleDeconvolutionPass();
Pass DropDeadChannelsPass();
Pass RecognizeGlobalPoolPass();
Pass FuseSqueezeExcitePass();
Pass FuseElementwisePass();

namespace {

// `others`, after the cleanup passes that any rewrite can leave work for: dead code elimination,
// constant folding, common subexpression elimination and the like.
PassList WithCleanup(const PassList& others) {
  PassList phase = {RemoveDeadNodesPass(), FoldConstantsPass(),  InlineBranchesPass(),
                    RemoveNoOpsPass(),     MergeReshapesPass(),  SimplifyShapesPass(),
                    MergeMovementPass(),   MergeDuplicatesPass()};
  phase.insert(phase.end(), others.begin(), others.end());
  return phase;
}

PassList WithRecognition(const PassList& others) {
  PassList phase = {RecognizeLayerNormPass(), RecognizeActivationPass(), RecognizeSoftmaxPass()};
  phase.insert(phase.end(), others.begin(), others.end());
  return WithCleanup(phase);
}

}  // namespace

const std::vector<PassList>& AllPhases() {
  static const auto& phases = *new std::vector<PassList>{
      // Before constant folding makes a transposed copy of the table.
      {ShareTiedTablesPass()},
      // Patterns show only once constants are folded and shapes are understood.
      WithCleanup({FuseDynamicQuantizationPass(), KeepBlocksPackedPass()}),
      // Recognize decomposed operators before transpose sinking renumbers the axes inside them.
      WithRecognition({RecognizePhasePass(), RecognizeRotaryPass()}),
      WithCleanup({SinkTransposesPass(), SinkReshapesPass()}),
      // QDQ fusion, before a float fusion can change the nodes between a DequantizeLinear and its
      // QuantizeLinear.
      {FoldConstantsPass(), KeepQuantizedPass(), FuseQuantizedPass()},
      WithRecognition({FoldSmallDequantizedPass()}),
      // Attention fusion needs MatMuls with nothing fused into them, and leaves transposes for the
      // cleanup.
      WithCleanup({FuseAttentionPass(), ReadCacheInPlacePass(), UnflattenGemmPass(),
                   RecognizeBatchNormPass(), RecognizeGroupNormPass(), LookUpRowsPass()}),
      // A scale can be folded into weights only before a residual or an activation is fused.
      {FoldBatchNormPass(), FoldScaleAndBiasPass(), FusePaddingPass()},
      {ConvolveBeforeResizePass()},
      {FuseResidualPass(), FuseActivationPass(), InterleaveHeadsPass()},
      {ShuffleDeconvolutionPass()},
      // These take whole layers, with their epilogues.
      {DropDeadChannelsPass(), RecognizeGlobalPoolPass(), FuseSqueezeExcitePass()},
      // Last, since no other rule can see the operators inside an ElementwiseChain.
      {FuseElementwisePass(), ShrinkBlockParametersPass()},
  };
  return phases;
}

}  // namespace strop
