// Concat and Split without copies: a part is made, or read, where it lies in the whole.
#pragma once

#include "optimizer/lowering/program.h"

namespace strop {

// Sets Slot::whole for the parts that can lie in their whole without raising the arena's peak. In
// the Concat or Split their operands get a pitch, which tells its kernel to leave them alone.
void KeepPartsInPlace(Program& program);

// The operands of a Concat or Split that are its parts, and their slots.
struct Parts {
  absl::Span<const Operand> operands;
  absl::Span<const int> slots;
};
Parts PartsOf(const Step& step, const Problem& problem);

// How far the next part starts from this one, in bytes.
uint64_t PartExtent(const Problem& problem, const Operand& part);

}  // namespace strop
