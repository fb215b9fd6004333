// Kernel and layout choices and packed weights that a .strop file holds for one class of CPU. They
// are only a cache: whatever does not fit is ignored.
#pragma once

#include <string>
#include <vector>

#include "schema/tensor/constant.h"

namespace strop {

// Raise it when a stored field, or a packed form under an unchanged descriptor, changes its
// meaning.
inline constexpr uint32_t kStoredPlanVersion = 2;

struct PackedWeights {
  // Which of the node's inputs they stand for.
  uint32_t input = 0;
  // The source's sizes and the packed form, in full.
  std::string descriptor;
  Bytes bytes;
  // Set if the source is one of the model's own constants, so that any plan can share these.
  Constant source;
};

struct StoredStep {
  // The kernel: numbers and names as in KernelDef.
  uint8_t backend = 0;
  std::string variant;
  // A Placement: its kind, then its layout's block or else its order, which is empty if plain.
  uint8_t placement = 0;
  uint8_t block = 0;
  std::vector<uint8_t> order;
  bool tuned = false;
  bool tunable = false;
  std::vector<PackedWeights> weights;
  // Which node it is for: one of Example::node_keys.
  uint64_t node = 0;
};

// A plan for fixed sizes in a form that runs without the graph: see kernels/replay/steps.h.
struct StoredReplay {
  // Empty if the plan has none.
  std::vector<int32_t> words;
  // Each is its `bytes`, or else the elements of its `source`.
  std::vector<PackedWeights> data;
  std::string why_missing;
};

struct StoredPlan {
  uint32_t version = kStoredPlanVersion;
  // The class of CPU, and whether its cores are CoreKind::kSplitsVectors.
  std::string cpu;
  bool splits_vectors = false;
  // oneDNN's version, if any step uses it.
  std::string onednn;
  // The thread count that it was tuned for. 0 for the cost model's plan, which suits any.
  uint32_t threads = 0;
  // Names the signature, the precision and the way from there to one stage. After the first colon,
  // for people, come the sizes that it was made for.
  std::string stage;
  // A hash of the stage's nodes and fixed sizes.
  uint64_t fingerprint = 0;
  // The Workload::operations at the sizes that it was made for. It serves those near them.
  double operations = 0;
  // In the order of the nodes.
  std::vector<StoredStep> steps;
  StoredReplay replay;
};

}  // namespace strop
