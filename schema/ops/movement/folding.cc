
#include "schema/ops/movement/folding.h"

#include <algorithm>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// The product of one such number for each axis fits in 64 bits.
constexpr int64_t kLargestFoldNumber = 1 << 20;

// Checks the list's length and range. An empty list defaults to `length` copies of `least`.
absl::StatusOr<Dims> CompleteList(DimSpan list, absl::string_view name, size_t length,
                                  int64_t least) {
  if (list.empty()) return Dims(length, least);
  const auto in_range = [&](int64_t n) { return n >= least && n <= kLargestFoldNumber; };
  if (list.size() != length || !std::ranges::all_of(list, in_range)) {
    return Invalid(name, " must be ", length, " numbers from ", least, " to ", kLargestFoldNumber);
  }
  return Dims(list.begin(), list.end());
}

absl::Status InferMaxUnpool(Inference& node) {
  const auto& params = node.params<MaxUnpoolParams>();
  STROP_ASSIGN_OR_RETURN(
      const FoldedAxes window,
      FoldedWindow({.pads = params.pads, .strides = params.strides}, params.kernel_shape));
  if (node.rank() != 2 + std::ssize(window)) {
    return Invalid("kernel_shape does not suit the shape ", ToString(node.shape()));
  }
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(1), node.shape(), "the tensor of indices"));
  Shape shape = node.shape();
  if (node.has_input(2)) {
    STROP_ASSIGN_OR_RETURN(const SizeList given, ReadSizes(node, 2, "output_shape"));
    shape = given.value_or(UnknownShape(node.rank()));
    STROP_RETURN_IF_ERROR(CheckShape({std::ssize(shape)}, {node.rank()}, "output_shape"));
  } else {
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      shape[2 + i] = (shape[2 + i] - 1) * axis.stride + axis.span() - axis.pad_begin - axis.pad_end;
    }
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferCol2Im(Inference& node) {
  if (node.rank() != 3) return Invalid("it needs 3 axes, not the shape ", ToString(node.shape()));
  STROP_ASSIGN_OR_RETURN(const SizeList image, ReadSizes(node, 1, "image_shape", Window::kAxes));
  STROP_ASSIGN_OR_RETURN(const SizeList block, ReadSizes(node, 2, "block_shape", Window::kAxes));
  if (!image || !block) return absl::OkStatus();
  STROP_RETURN_IF_ERROR(CheckShape({std::ssize(*block)}, {std::ssize(*image)}, "block_shape"));
  Shape shape = {node.shape()[0], FloorDivide(node.shape()[1], Product(*block))};
  shape.insert(shape.end(), image->begin(), image->end());
  node.SetShape(shape);
  if (!ToDims(*block)) return absl::OkStatus();

  STROP_ASSIGN_OR_RETURN(const FoldedAxes window,
                         FoldedWindow(node.params<Col2ImParams>(), *ToDims(*block)));
  Dim places = 1;
  for (size_t i = 0; i < window.size(); ++i) places = places * WindowPlaces(window[i], (*image)[i]);
  if (ToDims(*image) && !places.is_constant()) return Invalid("the window takes too many places");
  return CheckShape(node.shape(), {shape[0], shape[1] * Product(*block), places}, "the input");
}

}  // namespace

absl::StatusOr<FoldedAxes> FoldedWindow(const Col2ImParams& params, DimSpan block) {
  const size_t rank = block.size();
  if (rank < 1 || rank > Window::kAxes) {
    return Unsupported("the window has ", rank, " axes, not 1 to ", Window::kAxes);
  }
  STROP_RETURN_IF_ERROR(CompleteList(block, "the window's size", rank, 1).status());
  STROP_ASSIGN_OR_RETURN(const Dims strides,
                         CompleteList(params.strides.value_or(Dims()), "strides", rank, 1));
  STROP_ASSIGN_OR_RETURN(const Dims dilations,
                         CompleteList(params.dilations.value_or(Dims()), "dilations", rank, 1));
  STROP_ASSIGN_OR_RETURN(const Dims pads,
                         CompleteList(params.pads.value_or(Dims()), "pads", 2 * rank, 0));
  FoldedAxes axes;
  for (size_t i = 0; i < rank; ++i) {
    axes.push_back({.kernel = block[i],
                    .stride = strides[i],
                    .dilation = dilations[i],
                    .pad_begin = pads[i],
                    .pad_end = pads[rank + i]});
  }
  return axes;
}

Dim WindowPlaces(const WindowAxis& axis, const Dim& size) {
  const Dim room = size + axis.pad_begin + axis.pad_end - axis.span();
  return Larger(FloorDivide(room, Dim(axis.stride)) + 1, 0);
}

void DefineFoldingOps(OpList& ops) {
  ops.push_back({.id = op::kMaxUnpool,
                 .signature = "T I I? -> T",
                 .infer = InferMaxUnpool,
                 .shaping_inputs = 0b100});
  ops.push_back({.id = op::kCol2Im,
                 .signature = "F I I -> F",
                 .infer = InferCol2Im,
                 .infallible = true,
                 .shaping_inputs = 0b110});
}

}  // namespace strop
