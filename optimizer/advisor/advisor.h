// The performance advisor: says why a model is slow, and what to do about it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/advisor/evidence.h"

namespace strop {

struct Finding {
  std::string rule;
  // Indices into Evidence::nodes, the slowest first. None if it is about the run as a whole.
  std::vector<int> nodes;
  // Per run: what the action saved, or without one what is at stake. Without a profile it only
  // serves to rank findings.
  double seconds = 0;
  // Whole sentences, safe for a terminal.
  std::string reason;
  // Only what was tried, and helped. Empty for a cost that no such change removes.
  std::string action;
  // For the rule `precision`.
  std::optional<PrecisionTrial> trial;
};

// Runs every checker. Findings with an action come first, and then the largest saving.
std::vector<Finding> Advise(const Evidence& evidence);

}  // namespace strop
