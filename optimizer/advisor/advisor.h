// The performance advisor: says why a model is slow, and what to do about it.
#pragma once

#include <string>
#include <vector>

#include "optimizer/advisor/evidence.h"

namespace strop {

struct Finding {
  std::string rule;
  // Indices into Evidence::nodes, the slowest first. None if it is about the run as a whole.
  std::vector<int> nodes;
  // What the action should save per run. Without a profile it only serves to rank findings.
  double seconds = 0;
  // Whole sentences, safe for a terminal.
  std::string reason;
  std::string action;
};

// Runs every checker. The finding that saves the most time comes first.
std::vector<Finding> Advise(const Evidence& evidence);

}  // namespace strop
