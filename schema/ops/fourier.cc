#include "schema/ops/fourier.h"

#include "schema/graph/problem.h"
#include "schema/ops/families.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// A limit, since a transform's tables and scratch memory take up to 200 bytes per point.
constexpr int64_t kLongestTransform = 1 << 24;

absl::Status CheckTransformLength(const Dim& length) {
  if (!length.is_constant() || (length.value() > 0 && length.value() <= kLongestTransform)) {
    return absl::OkStatus();
  }
  return Invalid("the transform's length is ", length.value(), ", not 1 to ", kLongestTransform);
}

absl::Status CheckRealOrComplex(const Shape& shape) {
  if (shape.size() >= 2 && (!Differ(shape.back(), 1) || !Differ(shape.back(), 2))) {
    return absl::OkStatus();
  }
  return Invalid("the shape ", ToString(shape), " is not that of a real or complex signal");
}

absl::StatusOr<Dim> ReadOneSize(Inference& node, int input, absl::string_view what) {
  STROP_RETURN_IF_ERROR(CheckSingle(node, input, what));
  const SizeList size = node.Ints(input);
  return size ? size->front() : Dim::Unknown();
}

absl::Status InferDft(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckRealOrComplex(node.shape()));
  const bool onesided = node.params<DftParams>().onesided;
  const bool gives_real = onesided && node.params<DftParams>().inverse;
  Dim length;
  if (node.has_input(1)) {
    STROP_ASSIGN_OR_RETURN(length, ReadOneSize(node, 1, "dft_length"));
  }
  Dim given_axis = -2;
  if (node.has_input(2)) {
    STROP_ASSIGN_OR_RETURN(given_axis, ReadOneSize(node, 2, "axis"));
  }
  Shape shape = UnknownShape(node.rank());
  if (given_axis.is_constant()) {
    STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(given_axis.value(), node.rank()));
    if (axis == node.rank() - 1) return Invalid("the last axis cannot be transformed");
    shape = node.shape();
    if (!node.has_input(1)) length = gives_real ? (shape[axis] - 1) * 2 : shape[axis];
    STROP_RETURN_IF_ERROR(CheckTransformLength(length));
    shape[axis] = onesided && !gives_real ? FloorDivide(length, 2) + 1 : length;
  }
  shape.back() = gives_real ? 1 : 2;
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

// PyTorch leaves out a real signal's last axis.
absl::Status InferStft(Inference& node) {
  const Shape& signal = node.shape();
  if (signal.size() != 2) {
    STROP_RETURN_IF_ERROR(CheckShape(signal, UnknownShape(3), "the signal"));
    STROP_RETURN_IF_ERROR(CheckRealOrComplex(signal));
  }
  STROP_ASSIGN_OR_RETURN(const Dim step, ReadOneSize(node, 1, "frame_step"));
  if (step.is_constant() && step.value() < 1) {
    return Invalid("frame_step is ", step.value(), ", and must be positive");
  }
  Dim length = node.has_input(2) ? Product(node.shape(2)) : signal[1];
  if (node.has_input(3)) {
    STROP_ASSIGN_OR_RETURN(length, ReadOneSize(node, 3, "frame_length"));
  }
  STROP_RETURN_IF_ERROR(CheckTransformLength(length));
  if (node.has_input(2)) STROP_RETURN_IF_ERROR(CheckShape(node.shape(2), {length}, "the window"));
  const Dim rest = signal[1] - length;
  if (rest.is_constant() && rest.value() < 0) {
    return Invalid("the signal has ", Printable(signal[1].ToString()), " samples, and a frame ",
                   Printable(length.ToString()));
  }
  node.SetShape({signal[0], FloorDivide(rest, step) + 1,
                 node.params<StftParams>().onesided ? FloorDivide(length, 2) + 1 : length, 2});
  return absl::OkStatus();
}

// An FFT takes about 5 log2(n) operations per complex result. n is taken as typical for audio.
double FourierOperations(const Problem& problem) {
  return 25.0 * static_cast<double>(problem.output().count());
}

}  // namespace

void DefineFourierOps(OpList& ops) {
  ops.push_back({.id = op::kDFT,
                 .signature = "F I? I? -> F",
                 .infer = InferDft,
                 .operations = FourierOperations,
                 .shaping_inputs = 0b110});
  ops.push_back({.id = op::kSTFT,
                 .signature = "F I F? I? -> F",
                 .infer = InferStft,
                 .operations = FourierOperations,
                 .shaping_inputs = 0b1010});
}

}  // namespace strop
