// Any number of tensors of any shapes, held in two tensors. This is the form in which a sequence
// passes through an If or a Loop, and is read at positions that only a run can tell.
#pragma once

#include <optional>

#include "schema/formats/onnx/decomposer.h"

namespace strop::onnx {

// Makes unknown whatever in `shape` `other` does not share. Returns whether that changed it.
bool Generalize(std::optional<Shape>& shape, const std::optional<Shape>& other);

// The rank and the constant sizes that all tensors of a set have.
class CommonShape {
 public:
  // Of no tensors at all.
  CommonShape() = default;
  explicit CommonShape(std::optional<Shape> shape);

  // Returns whether less is known than before.
  bool Include(const CommonShape& other);
  const std::optional<Shape>& shape() const { return shape_; }

 private:
  bool has_members_ = false;
  std::optional<Shape> shape_;
};

// A tensor as the sequence of its pieces along an axis.
struct Pieces {
  Value* whole = nullptr;
  // Negative only if the rank is unknown.
  int64_t axis = 0;
  // Vectors, or both null if each piece has size 1.
  Value* starts = nullptr;
  Value* sizes = nullptr;
  // Only pieces of size 1 may lose the axis.
  bool keeps_axis = true;

  CommonShape common_shape() const;
};

struct PackedTensors {
  // The elements of each tensor in turn, as one vector.
  Value* data = nullptr;
  // int64 [count, kPackedShapeWidth]. A row is a tensor's rank, its sizes, and ones.
  Value* shapes = nullptr;
  CommonShape common;
  // Where each tensor starts in `data`, and where the last ends. Null until WithOffsets.
  Value* offsets = nullptr;
};

inline constexpr int64_t kPackedShapeWidth = 1 + kMaxRank;

// The sizes of the axes after `axis`, which may count from the end.
Value* SizesAfterAxis(Decomposer& builder, Value* tensor, int64_t axis);

// The same tensor, but the run fails unless the axis has this length.
Value* WithLength(Decomposer& builder, Value* tensor, int64_t axis, Value* length);

PackedTensors PackTensor(Decomposer& builder, Value* tensor);
PackedTensors PackPieces(Decomposer& builder, const Pieces& pieces);
// The tensors of all parts, of which there may be none.
PackedTensors PackTogether(Decomposer& builder, DataType element,
                           absl::Span<const PackedTensors> parts);
// The offsets take a pass over all shapes, so a loop should get them ready made.
PackedTensors WithOffsets(Decomposer& builder, PackedTensors packed);

// Positions are int64 vectors of one element. A negative one counts from the end, and one out of
// range fails the run.
Value* UnpackTensor(Decomposer& builder, const PackedTensors& packed, Value* position);
// Those from `first` up to `end`, which are within 0..count.
PackedTensors SlicePacked(Decomposer& builder, const PackedTensors& packed, Value* first,
                          Value* end);

// Tensors whose shapes do not fit together fail the run. No tensors give an empty result.
Value* ConcatPacked(Decomposer& builder, const PackedTensors& packed, int64_t axis);
Value* StackPacked(Decomposer& builder, const PackedTensors& packed, int64_t axis);

}  // namespace strop::onnx
