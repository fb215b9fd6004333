#include "schema/ops/movement/rearranging.h"

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

absl::Status InferExpand(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const SizeList target, ReadSizes(node, 1, "shape"));
  if (!target) return absl::OkStatus();
  STROP_ASSIGN_OR_RETURN(const Shape shape, Broadcast(node.shape(), *target));
  node.SetShape(shape);
  const std::optional<Dims> from = ToDims(node.shape());
  const std::optional<Dims> to = ToDims(shape);
  if (from && to) TrackStrided(node, *to, 0, BroadcastStrides(*from, *to));
  return absl::OkStatus();
}

absl::StatusOr<Dim> Repeated(const Dim& size, const Dim& times) {
  Dim product = size * times;
  if (times.is_constant() && (times.value() < 0 || (size.is_constant() && product.is_unknown()))) {
    return Invalid("a size of ", Printable(size.ToString()), " cannot be repeated ", times.value(),
                   " times");
  }
  return product;
}

absl::Status InferTile(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const SizeList repeats, ReadSizes(node, 1, "repeats"));
  Shape shape = repeats.value_or(UnknownShape(node.rank()));
  if (std::ssize(shape) != node.rank()) {
    return Invalid("repeats has ", shape.size(), " numbers for ", node.rank(), " axes");
  }
  for (int64_t axis = 0; axis < node.rank(); ++axis) {
    STROP_ASSIGN_OR_RETURN(shape[axis], Repeated(node.shape()[axis], shape[axis]));
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CheckBlockSize(const Inference& node) {
  // Its square times any size still fits in 64 bits.
  constexpr int64_t kLargestBlock = 2048;
  if (node.rank() != 4) return Invalid("it needs 4 axes, not the shape ", ToString(node.shape()));
  const int64_t block = node.params<SpaceToDepthParams>().blocksize;
  if (block < 1 || block > kLargestBlock) {
    return Invalid("blocksize is ", block, ", not 1 to ", kLargestBlock);
  }
  return block;
}

absl::StatusOr<Dim> DivideIntoBlocks(const Dim& size, int64_t block) {
  Dim quotient = FloorDivide(size, block);
  if (Differ(quotient * block, size)) {
    return Invalid("a size of ", Printable(size.ToString()), " is not a multiple of ", block);
  }
  return quotient;
}

absl::Status InferDepthToSpace(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t block, CheckBlockSize(node));
  const Shape& x = node.shape();
  STROP_ASSIGN_OR_RETURN(const Dim channels, DivideIntoBlocks(x[1], block * block));
  node.SetShape({x[0], channels, x[2] * block, x[3] * block});
  return absl::OkStatus();
}

absl::Status InferSpaceToDepth(Inference& node) {
  STROP_ASSIGN_OR_RETURN(const int64_t block, CheckBlockSize(node));
  const Shape& x = node.shape();
  STROP_ASSIGN_OR_RETURN(const Dim height, DivideIntoBlocks(x[2], block));
  STROP_ASSIGN_OR_RETURN(const Dim width, DivideIntoBlocks(x[3], block));
  node.SetShape({x[0], x[1] * (block * block), height, width});
  return absl::OkStatus();
}

}  // namespace

void DefineRearrangingOps(OpList& ops) {
  const auto add = [&](OpDef op) {
    op.infallible = true;
    op.picks_elements = true;
    ops.push_back(op);
  };
  add({.id = op::kExpand, .signature = "T I -> T", .infer = InferExpand, .shaping_inputs = 0b10});
  add({.id = op::kTile, .signature = "T I -> T", .infer = InferTile, .shaping_inputs = 0b10});
  add({op::kDepthToSpace, "T -> T", InferDepthToSpace});
  add({op::kSpaceToDepth, "T -> T", InferSpaceToDepth});
}

}  // namespace strop
