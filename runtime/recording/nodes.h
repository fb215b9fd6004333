// How each kernel's work is put as the steps of a replay. Each function gives Unsupported, with the
// reason, for a problem that it cannot put so.
#pragma once

#include "absl/functional/function_ref.h"

#include "runtime/recording/recorder.h"

namespace strop::replay {

// One step of the plan.
struct RecordedNode {
  template <typename T>
  const T& compiled() const {
    return *static_cast<const T*>(kernel.data.get());
  }

  const Problem& problem;
  const KernelDef& def;
  const CompiledKernel& kernel;
  const Target& target;
  // Absent for an omitted input. Asking for a constant puts it among the replay's data.
  absl::FunctionRef<Ref(size_t)> input;
  absl::FunctionRef<Ref(size_t)> output;
};

using RecordFunction = absl::Status (*)(const RecordedNode& node, Recorder& recorder);

// Null if there is none for the kernel.
RecordFunction RecordFunctionOf(const KernelDef& def, const Problem& problem);

absl::Status RecordConvGemm(const RecordedNode& node, Recorder& recorder);
absl::Status RecordDepthwise(const RecordedNode& node, Recorder& recorder);
absl::Status RecordWinograd(const RecordedNode& node, Recorder& recorder);
absl::Status RecordSqueezeExcite(const RecordedNode& node, Recorder& recorder);

absl::Status RecordChain(const RecordedNode& node, Recorder& recorder);
absl::Status RecordTranscendental(const RecordedNode& node, Recorder& recorder);
absl::Status RecordQuantizedElementwise(const RecordedNode& node, Recorder& recorder);
absl::Status RecordBatchNorm(const RecordedNode& node, Recorder& recorder);
absl::Status RecordCast(const RecordedNode& node, Recorder& recorder);

absl::Status RecordPool(const RecordedNode& node, Recorder& recorder);
absl::Status RecordRows(const RecordedNode& node, Recorder& recorder);
absl::Status RecordSlices(const RecordedNode& node, Recorder& recorder);

// For a reference kernel that does nothing but strided copies.
absl::Status RecordCopies(const RecordedNode& node, Recorder& recorder);
absl::Status RecordGather(const RecordedNode& node, Recorder& recorder);
absl::Status RecordResize(const RecordedNode& node, Recorder& recorder);

// ---- What they share

// A dense tensor, which is broadcast to the output.
struct MapInput {
  Ref place;
  Dims dims;
  simd::ByteFormat format{};
};
// Fills in the step's operands, with as few axes as will do, and adds it.
void AddMap(MapStep step, DimSpan dims, const MapInput& a, const MapInput& b, const Ref& output,
            Recorder& recorder);
void AddReduction(OpId op, const Ref& input, DimSpan dims, DimSpan axes, const Ref& output,
                  Recorder& recorder);
void AddByteCopy(const Ref& source, const Ref& target, int64_t bytes, Recorder& recorder);

}  // namespace strop::replay
