// What the shape rules in this folder share.
#pragma once

#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {

void DefineReshapingOps(OpList& ops);
void DefineSlicingOps(OpList& ops);
void DefineRearrangingOps(OpList& ops);
void DefineIndexingOps(OpList& ops);
void DefineGeneratingOps(OpList& ops);
void DefineSamplingOps(OpList& ops);
void DefineFoldingOps(OpList& ops);
void DefineResizeOp(OpList& ops);

// Unknown unless one is provably the smaller.
Dim Smaller(const Dim& a, const Dim& b);
Dim Larger(const Dim& a, const Dim& b);

Shape UnknownShape(int64_t rank);
// Of two dimensions that must be equal, the one that more is known about.
Dim BetterKnown(const Dim& a, const Dim& b);

// Refuses an input that is provably not a list of at most `longest` numbers. Call it before asking
// for contents, which could be of any size. `what` is the input's name, such as "pads".
absl::Status CheckList(const Inference& node, int input, absl::string_view what, int64_t longest);
// Refuses an input that provably has not exactly one element. An omitted one passes.
absl::Status CheckSingle(const Inference& node, int input, absl::string_view what);

// The elements of a list that the output's shape depends on; each is unknown if only the length is
// known, and there is nothing if not even that is. Refuses numbers too large to be a size, so that
// sums of them cannot overflow.
using SizeList = std::optional<Shape>;
absl::StatusOr<SizeList> ReadSizes(Inference& node, int input, absl::string_view what,
                                   int64_t longest = kMaxRank);
// The same for axes of a tensor of this rank, which are checked and made non-negative.
absl::StatusOr<std::optional<Dims>> ReadAxes(Inference& node, int input, int64_t rank);

// Gives `output` the tracked elements of input 0 that lie at offset + index * strides.
void TrackStrided(Inference& node, DimSpan dims, int64_t offset, DimSpan strides, int output = 0);

}  // namespace strop
