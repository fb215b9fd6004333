// Operators that repeat or reorder elements in a fixed pattern.
#pragma once

#include "schema/graph/op_def.h"

namespace strop {

struct SpaceToDepthParams {
  int64_t blocksize = 1;

  void Describe(Fields& fields) { fields.Require("blocksize", blocksize); }
};

struct DepthToSpaceParams {
  enum class Mode : uint8_t { kDcr, kCrd };

  SpaceToDepthParams block;
  // In the depth axis, CRD has the channel outermost and the position in the block innermost. DCR
  // is the reverse.
  Mode mode = Mode::kDcr;

  void Describe(Fields& fields) {
    static constexpr absl::string_view kModeNames[] = {"DCR", "CRD"};
    fields.Include(block);
    fields.OneOf("mode", mode, kModeNames);
  }
};

namespace op {
inline constexpr Op<DepthToSpaceParams> kDepthToSpace("DepthToSpace", OnnxSince{1});
inline constexpr Op<> kExpand("Expand", OnnxSince{1});
inline constexpr Op<SpaceToDepthParams> kSpaceToDepth("SpaceToDepth");
inline constexpr Op<> kTile("Tile", OnnxSince{6});
}  // namespace op

}  // namespace strop
