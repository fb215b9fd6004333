// Which steps write and read each slot of a program.
#pragma once

#include <vector>

#include "optimizer/lowering/program.h"

namespace strop {

struct SlotUse {
  // -1 for an input, a constant or what binding computes.
  int writer = -1;
  // The step after which no other needs it.
  int last = -1;
  int reads = 0;
  bool is_output = false;
};

inline std::vector<SlotUse> SlotUses(const Program& program) {
  std::vector<SlotUse> uses(program.slots.size());
  for (int i = 0; i < std::ssize(program.steps); ++i) {
    for (const int slot : program.steps[i].inputs) {
      if (slot < 0) continue;
      ++uses[slot].reads;
      uses[slot].last = program.EndOf(i);
    }
    for (const int slot : program.steps[i].outputs) uses[slot] = {.writer = i, .last = i};
  }
  for (const ProgramOutput& output : program.outputs) uses[output.slot].is_output = true;
  return uses;
}

}  // namespace strop
