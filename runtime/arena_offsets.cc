#include "runtime/arena_offsets.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>

#include "schema/support/bytes.h"
#include "schema/support/sort.h"

namespace strop {
namespace {

// Finds the blocks that are alive at some point of a range of steps without looking at all of them.
class AliveIndex {
 public:
  explicit AliveIndex(int steps) : buckets_(steps / kStepsPerBucket + 1) {}

  void Add(size_t block, const Lifetime& life) {
    for (int b = life.first / kStepsPerBucket; b <= life.last / kStepsPerBucket; ++b) {
      buckets_[b].push_back(block);
    }
  }

  std::vector<size_t> Overlapping(const Lifetime& life, absl::Span<const Lifetime> blocks) const {
    std::vector<size_t> found;
    for (int b = life.first / kStepsPerBucket; b <= life.last / kStepsPerBucket; ++b) {
      for (const size_t other : buckets_[b]) {
        // A long-lived block is in several buckets. Report it only from the one where the overlap
        // begins.
        const int start = std::max(life.first, blocks[other].first);
        if (start <= std::min(life.last, blocks[other].last) && start / kStepsPerBucket == b) {
          found.push_back(other);
        }
      }
    }
    return found;
  }

 private:
  static constexpr int kStepsPerBucket = 64;
  std::vector<std::vector<size_t>> buckets_;
};

// Limits on the search for a smaller arena, since it adds to start-up time.
constexpr size_t kMostAttempts = 64;
constexpr size_t kMostPlacements = 16384;

// Greedy best fit: each block in turn takes the smallest gap among the placed blocks whose
// lifetimes overlap its own.
ArenaOffsets PlaceInOrder(absl::Span<const Lifetime> blocks, absl::Span<const size_t> order) {
  ArenaOffsets arena{std::vector<uint64_t>(blocks.size())};
  int steps = 0;
  for (const Lifetime& block : blocks) steps = std::max(steps, block.last);
  AliveIndex placed(steps);
  for (const size_t block : order) {
    const uint64_t size = AlignUp(blocks[block].size);
    std::vector<size_t> neighbours = placed.Overlapping(blocks[block], blocks);
    std::ranges::sort(neighbours, {}, [&](size_t other) { return arena.offsets[other]; });
    uint64_t end = 0;
    std::optional<std::pair<uint64_t, uint64_t>> tightest;  // Size and start of the gap.
    for (const size_t other : neighbours) {
      const uint64_t start = arena.offsets[other];
      if (start >= end + size && (!tightest || start - end < tightest->first)) {
        tightest = {start - end, end};
      }
      end = std::max(end, start + AlignUp(blocks[other].size));
    }
    arena.offsets[block] = tightest ? tightest->second : end;
    arena.total = std::max(arena.total, arena.offsets[block] + size);
    placed.Add(block, blocks[block]);
  }
  return arena;
}

// The unused ranges of an arena that has no upper end.
class FreeList {
 public:
  FreeList() { Add(0, UINT64_MAX); }

  // Allocates from the smallest range that fits, and returns the offset.
  uint64_t Take(uint64_t size) {
    const auto [room, start] = *by_size_.lower_bound({size, 0});
    Remove(start, room);
    if (room > size) Add(start + size, room - size);
    return start;
  }

  void Give(uint64_t start, uint64_t size) {
    const auto after = by_start_.lower_bound(start);
    const auto [next_start, next_size] = *after;
    if (after != by_start_.begin()) {
      if (const auto [last_start, last_size] = *std::prev(after); last_start + last_size == start) {
        Remove(last_start, last_size);
        start = last_start;
        size += last_size;
      }
    }
    if (start + size == next_start) {
      Remove(next_start, next_size);
      size += next_size;
    }
    Add(start, size);
  }

 private:
  void Add(uint64_t start, uint64_t size) {
    by_start_.emplace(start, size);
    by_size_.emplace(size, start);
  }
  void Remove(uint64_t start, uint64_t size) {
    by_start_.erase(start);
    by_size_.erase({size, start});
  }

  std::map<uint64_t, uint64_t> by_start_;
  std::set<std::pair<uint64_t, uint64_t>> by_size_;
};

// Simulates a best-fit allocator over the run. The arena may be larger than PlaceInOrder's, but the
// time is not quadratic in the number of live blocks.
ArenaOffsets PlaceStepByStep(absl::Span<const Lifetime> blocks, absl::Span<const size_t> order) {
  // Pairs of a time and an index into `order`. Allocations have even times and frees odd ones, so
  // that a step allocates before it frees.
  std::set<std::pair<uint64_t, uint64_t>> events;
  for (size_t place = 0; place < order.size(); ++place) {
    events.emplace(2 * blocks[order[place]].first, place);
    events.emplace(2 * blocks[order[place]].last + 1, place);
  }
  ArenaOffsets arena{std::vector<uint64_t>(blocks.size())};
  FreeList free_list;
  for (const auto& [time, place] : events) {
    const uint64_t size = AlignUp(blocks[order[place]].size);
    uint64_t& offset = arena.offsets[order[place]];
    if (time % 2 == 0) {
      offset = free_list.Take(size);
      arena.total = std::max(arena.total, offset + size);
    } else {
      free_list.Give(offset, size);
    }
  }
  return arena;
}

// The sum of `weight` over the blocks that are alive, by step.
std::vector<uint64_t> AliveByStep(absl::Span<const Lifetime> blocks,
                                  uint64_t (*weight)(const Lifetime&)) {
  // The change at each step. Negative ones wrap around, and the prefix sums still come out right.
  std::vector<uint64_t> growth;
  for (const Lifetime& block : blocks) {
    growth.resize(std::max<size_t>(growth.size(), block.last + 2));
    growth[block.first] += weight(block);
    growth[block.last + 1] -= weight(block);
  }
  std::partial_sum(growth.begin(), growth.end(), growth.begin());
  return growth;
}

// Whether PlaceInOrder would be too slow: it looks at every pair of blocks that are live together.
bool IsCrowded(absl::Span<const Lifetime> blocks) {
  constexpr uint64_t kCheapPairs = 1 << 17;
  constexpr uint64_t kUsualPairsPerBlock = 16;
  const std::vector<uint64_t> alive =
      AliveByStep(blocks, [](const Lifetime& block) -> uint64_t { return block.size > 0 ? 1 : 0; });
  uint64_t pairs = 0;
  for (const Lifetime& block : blocks) pairs += block.size > 0 ? alive[block.first] : 0;
  return pairs > kCheapPairs + kUsualPairsPerBlock * blocks.size();
}

}  // namespace

std::vector<uint64_t> BytesAliveByStep(absl::Span<const Lifetime> blocks) {
  return AliveByStep(blocks, [](const Lifetime& block) { return AlignUp(block.size); });
}

uint64_t MostBytesAlive(absl::Span<const Lifetime> blocks) {
  const std::vector<uint64_t> bytes = BytesAliveByStep(blocks);
  return bytes.empty() ? 0 : std::ranges::max(bytes);
}

// Greedy by size is usually optimal. If it is over 5% above the lower bound, the block that ends
// highest in the arena is moved earlier in the order, for another attempt.
ArenaOffsets AssignArenaOffsets(absl::Span<const Lifetime> blocks) {
  std::vector<size_t> order;
  for (size_t block = 0; block < blocks.size(); ++block) {
    if (blocks[block].size > 0) order.push_back(block);
  }
  SortIndices(absl::MakeSpan(order),
              [&](size_t block) { return -static_cast<double>(blocks[block].size); });
  if (IsCrowded(blocks)) return PlaceStepByStep(blocks, order);
  const uint64_t least = MostBytesAlive(blocks);
  const uint64_t good_enough = least + least / 20;
  ArenaOffsets latest = PlaceInOrder(blocks, order);
  ArenaOffsets best = latest;
  // Randomness keeps the attempts from cycling. The seed is fixed, so that plans are reproducible.
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  const size_t attempts = std::min(kMostAttempts, kMostPlacements / (order.size() + 1));
  for (size_t attempt = 0; attempt < attempts && best.total > good_enough; ++attempt) {
    const auto highest = std::ranges::max_element(
        order, {}, [&](size_t block) { return latest.offsets[block] + blocks[block].size; });
    const auto places = static_cast<size_t>(highest - order.begin());
    std::rotate(order.begin() + (attempt % 2 == 0 || places == 0 ? 0 : random() % places), highest,
                highest + 1);
    latest = PlaceInOrder(blocks, order);
    if (latest.total < best.total) best = latest;
  }
  return best;
}

Stacking::Stacking(absl::Span<const Lifetime> blocks, const ArenaOffsets& arena) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  // An empty block has no place yet, and moves nothing if it grows on top.
  SortIndices(absl::MakeSpan(order), [&](size_t block) {
    return static_cast<double>(blocks[block].size > 0 ? arena.offsets[block] : arena.total);
  });
  // The topmost block so far, from each step on.
  constexpr uint64_t kNone = -1;
  std::map<uint64_t, uint64_t> skyline;
  skyline.emplace(uint64_t{0}, kNone);
  const auto split_at = [&](uint64_t step) {
    return skyline.emplace(step, std::prev(skyline.lower_bound(step + 1))->second).first;
  };
  for (const size_t block : order) {
    const auto first = split_at(blocks[block].first);
    const auto end = split_at(blocks[block].last + 1);
    for (auto under = first; under != end; ++under) {
      if (under->second == kNone) continue;
      contacts_.push_back({static_cast<uint32_t>(block), static_cast<uint32_t>(under->second)});
    }
    first->second = block;
    skyline.erase(std::next(first), end);
  }
}

void Stacking::Place(absl::Span<const uint64_t> sizes, ArenaOffsets& arena) const {
  std::vector<uint64_t>& offsets = arena.offsets;
  std::ranges::fill(offsets, 0);
  for (const auto [upper, lower] : contacts_) {
    offsets[upper] = std::max(offsets[upper], offsets[lower] + AlignUp(sizes[lower]));
  }
  arena.total = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    arena.total = std::max(arena.total, offsets[i] + AlignUp(sizes[i]));
  }
}

}  // namespace strop
