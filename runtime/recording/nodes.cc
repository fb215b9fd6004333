#include "runtime/recording/nodes.h"

#include <algorithm>
#include <array>

#include "kernels/simd/simd.h"
#include "schema/ops/ops.h"

namespace strop::replay {
namespace {

struct FamilyRow {
  void (*add)(KernelList& kernels);
  RecordFunction record;
  // If not empty, the only operators that it takes.
  std::vector<OpId> ops;
};

RecordFunction OfSimdKernel(const KernelDef& def) {
  static const auto& rows = *new std::vector<FamilyRow>{
      {simd::AddConvGemmKernels, RecordConvGemm},
      {simd::AddDepthwiseKernels, RecordDepthwise},
      {simd::AddWinogradKernels, RecordWinograd},
      {simd::AddSqueezeExciteKernels, RecordSqueezeExcite},
      {simd::AddChainKernels, RecordChain},
      {simd::AddTranscendentalKernels,
       RecordTranscendental,
       {op::kLog, op::kErf, op::kSin, op::kCos, op::kSoftplus, op::kMish, op::kPow}},
      {simd::AddQuantizedElementwiseKernels, RecordQuantizedElementwise},
      {simd::AddChannelNormKernels, RecordBatchNorm, {op::kBatchNormalization}},
      {simd::AddPoolingKernels, RecordPool},
      {simd::AddSoftmaxLayerNormKernels, RecordRows},
      {simd::AddReductionKernels, RecordSlices},
      {simd::AddResizeKernels, RecordResize},
  };
  const auto is_same = [&](const KernelDef& other) {
    return other.op == def.op && other.variant == def.variant;
  };
  for (const auto& [add, record, ops] : rows) {
    KernelList kernels;
    add(kernels);
    if (std::ranges::any_of(kernels, is_same) &&
        (ops.empty() || std::ranges::count(ops, def.op) > 0))
      return record;
  }
  return nullptr;
}

}  // namespace

RecordFunction RecordFunctionOf(const KernelDef& def, const Problem& problem) {
  const auto has_halves = [](const Operand& operand) {
    return operand.present && IsFloat(operand.type) && operand.type != DataType::kF32;
  };
  // Whichever kernel the plan has for these, they are the same steps.
  if (problem.Is(op::kGather)) return RecordGather;
  if (problem.Is(op::kCast) && kByteTypes.Contains(problem.input().type) &&
      problem.output().type == DataType::kF32) {
    return RecordCast;
  }
  if (const auto* resize = problem.params.Find<ResizeParams>()) {
    // Bytes are blended only where the simd kernel has found that to be exact.
    if (resize->mode == ResizeParams::Mode::kNearest ||
        (problem.input().type == DataType::kF32 && def.backend == Backend::kEigen)) {
      return RecordResize;
    }
  }
  constexpr std::array<OpId, 10> kCopying = {
      op::kConcat, op::kConvertLayout, op::kDepthToSpace, op::kExpand, op::kPad,
      op::kSlice,  op::kSpaceToDepth,  op::kSplit,        op::kTile,   op::kTranspose};
  if (def.backend == Backend::kReference) {
    const bool copies = problem.op->reshapes || problem.Is(op::kIdentity) ||
                        std::ranges::count(kCopying, def.op) > 0;
    return copies ? RecordCopies : nullptr;
  }
  if (def.backend != Backend::kSimd || std::ranges::any_of(problem.inputs, has_halves))
    return nullptr;
  return OfSimdKernel(def);
}

}  // namespace strop::replay
