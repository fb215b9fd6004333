#include "optimizer/lowering/tile_groups.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/cost.h"
#include "optimizer/lowering/bands.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/lowering/slot_uses.h"
#include "schema/ops/axes.h"
#include "schema/ops/convolution.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Of calling a kernel on one band.
constexpr double kBandInstructions = 1500;
// Of all threads meeting after a step, for each thread.
constexpr double kMeetingSeconds = 1e-6;
// A GEMM's last few rows fill no whole tile, which costs about as much as this many more.
constexpr double kRaggedRows = 1.5;
// What Arm's caches give back has not been measured on a board. So there a group may add only this
// share of instructions.
constexpr double kMostAddedOnArm = 0.01;

// A step that can be in a group.
struct Member {
  Bands bands;
  int multiple = 1;
  double seconds = 0;
  // Of whatever every band reads whole.
  double weight_bytes = 0;
  // What a band costs beyond its share of `seconds`.
  double band_seconds = 0;
};

std::optional<Member> AsMember(const Step& step, const Target& target) {
  const Problem& problem = step.problem;
  if (step.is_view() || step.dirties_spare_channels || BandMultiple(*step.def) == 0 ||
      step.inputs.size() + step.outputs.size() > kMostTiledOperands) {
    return std::nullopt;
  }
  const std::optional<Bands> bands = Bands::Of(problem);
  if (!bands) return std::nullopt;
  Member member{*bands, BandMultiple(*step.def)};
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (!problem.has_input(i)) continue;
    const Cut cut = bands->CutOf(i);
    if (cut.row_axis < 0) member.weight_bytes += static_cast<double>(cut.row_bytes);
    if (step.inputs[i] < 0 && (cut.row_axis >= 0 || cut.image_axis >= 0)) return std::nullopt;
  }
  member.seconds = problem.Operations() / PeakOperationsPerSecond(target) /
                   (IsFloat(problem.input().type) ? 1 : 2);
  member.band_seconds = ScalarSeconds(kBandInstructions, target);
  if (IsConvOrGemm(problem)) {
    // Winograd's rows are whole tiles, and its weights are larger.
    const double tile_pixels = member.multiple * member.multiple;
    const Dims& dims = problem.output().dims;
    const int64_t channels = IsConvolution(*problem.op) ? dims[1] : dims.back();
    const double pixels =
        static_cast<double>(problem.output().count()) / static_cast<double>(channels);
    member.band_seconds += kRaggedRows * tile_pixels * member.seconds / pixels;
    member.weight_bytes *= member.multiple;
  } else if (problem.Is(op::kResize)) {
    // Each band resamples its first input rows anew.
    const Cut output = bands->CutOf(step.inputs.size());
    member.band_seconds += MemorySeconds(2 * static_cast<double>(output.row_bytes), target);
  }
  return member;
}

// The costs of a group, which grows from its last step backwards. Times are of one core.
class GroupCosts {
 public:
  GroupCosts(const Program& program, const std::vector<std::optional<Member>>& members,
             const std::vector<SlotUse>& uses, int last)
      : program_(program),
        members_(members),
        uses_(uses),
        target_(program.target),
        cache_bytes_(static_cast<double>(RatesOf(target_).working_bytes)),
        last_(last),
        images_(members[last]->bands.images()),
        rows_(members[last]->bands.rows()) {
    Count(last, 0);
  }

  // Takes in the step before the group's first. False if it cannot be in the group.
  bool Prepend(int index) {
    const Step& step = program_.steps[index];
    if (!members_[index] || members_[index]->bands.images() != images_) return false;
    const Bands& bands = members_[index]->bands;
    double lead = -1;
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (uses_[step.outputs[i]].last > last_ || uses_[step.outputs[i]].is_output) return false;
      const Cut made = bands.CutOf(step.inputs.size() + i);
      const std::optional<Reads> reads = ReadsOf(step.outputs[i], made, index);
      if (!reads) return false;
      if (reads->count > 0) lead = std::max(lead, reads->most_lead);
      const auto row_bytes = static_cast<double>(made.row_bytes);
      row_bytes_ += row_bytes * static_cast<double>(made.rows) / static_cast<double>(rows_);
      if (reads->count > 0) halo_bytes_ += row_bytes * (reads->most_lead - reads->least_lead);
      const auto bytes = static_cast<double>(program_.slots[step.outputs[i]].byte_size);
      traffic_seconds_ += MemorySeconds(bytes * (1 + reads->count), target_) *
                          std::clamp(2 * bytes / cache_bytes_ - 1, 0.0, 1.0);
    }
    if (lead < 0) return false;
    Count(index, lead);
    return true;
  }

  struct Tiling {
    int64_t rows = 0;
    double gain = 0;
  };

  // As many as add little work.
  int StripsPerThread() const {
    constexpr double kMostWaste = 0.01;
    constexpr double kMostStrips = 4;
    const double waste =
        static_cast<double>(target_.threads * images_) * (restart_seconds_ + band_seconds_);
    return static_cast<int>(std::min(1 + kMostWaste * seconds_ / waste, kMostStrips));
  }

  Tiling Best() const {
    Tiling best;
    for (int64_t rows = least_rows_; 2 * rows <= images_ * rows_ && rows <= rows_;
         rows += CeilDivide(rows, 2 * least_rows_) * least_rows_) {
      if (const double gain = Gain(rows); gain > best.gain) best = {rows, gain};
    }
    return best;
  }

 private:
  // The steps that read a slot. A lead is how many rows before a tile's own it takes to start
  // there.
  struct Reads {
    int count = 0;
    double most_lead = 0;
    double least_lead = INFINITY;
  };

  // Nothing if one of them cuts it otherwise than it is `made`.
  std::optional<Reads> ReadsOf(int slot, const Cut& made, int writer) const {
    Reads reads;
    for (int reader = writer + 1; reader <= uses_[slot].last; ++reader) {
      const std::vector<int>& inputs = program_.steps[reader].inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (inputs[i] != slot) continue;
        const Bands& bands = members_[reader]->bands;
        const Cut read = bands.CutOf(i);
        if (!read.Matches(made)) return std::nullopt;
        const double lead = leads_[last_ - reader] * static_cast<double>(read.rows) /
                            static_cast<double>(bands.rows());
        ++reads.count;
        reads.most_lead = std::max(reads.most_lead, lead + static_cast<double>(bands.Overlap(i)));
        reads.least_lead = std::min(reads.least_lead, lead);
      }
    }
    return reads;
  }

  void Count(int index, double lead) {
    const Member& member = *members_[index];
    const int64_t rows = member.bands.rows();
    if (lead > 0) lead = std::ceil(lead / member.multiple) * member.multiple;
    leads_[last_ - index] = lead;
    ++steps_;
    seconds_ += member.seconds;
    restart_seconds_ += member.seconds * lead / static_cast<double>(images_ * rows);
    band_seconds_ += member.band_seconds;
    weight_bytes_ += member.weight_bytes;
    const auto scratch = static_cast<double>(program_.steps[index].scratch_bytes) / target_.threads;
    scratch_bytes_ = std::max(scratch_bytes_, std::min(scratch, cache_bytes_));
    if (member.multiple > 1) {
      least_rows_ = std::max(least_rows_, CeilDivide(member.multiple * rows_, rows));
    }
  }

  double Gain(int64_t rows) const {
    const int64_t tiles = images_ * CeilDivide(rows_, rows);
    const int threads = target_.threads;
    if (tiles < threads) return 0;
    const double bytes =
        row_bytes_ * static_cast<double>(rows) + halo_bytes_ + weight_bytes_ + scratch_bytes_;
    // What outgrows this cache may still fit the next.
    const double missed = std::clamp((bytes / cache_bytes_ - 1) / 4, 0.0, 1.0);
    // The inner caches are about four times as fast as the outer ones.
    constexpr double kInnerShare = 0.25;
    const double added_seconds =
        band_seconds_ + MemorySeconds(kInnerShare * 2 * halo_bytes_, target_);
    if (IsArm(target_) && static_cast<double>(tiles) * added_seconds > kMostAddedOnArm * seconds_)
      return 0;
    const double tile_seconds =
        added_seconds +
        MemorySeconds(kInnerShare * weight_bytes_ + missed * (2 * halo_bytes_ + weight_bytes_),
                      target_);
    double gain =
        traffic_seconds_ * (1 - 0.75 * missed) - static_cast<double>(tiles) * tile_seconds;
    // Each thread's line buffers push as much else out of its cache, which must come back.
    gain -= MemorySeconds(2 * threads * row_bytes_ * static_cast<double>(rows), target_);
    if (threads == 1) return gain;
    const double restarts = images_ % threads == 0
                                ? 0
                                : static_cast<double>(images_) * (threads * StripsPerThread() - 1);
    // Threads wait for the one with a row more.
    const double waiting = 0.5 * (threads - 1) * seconds_ * static_cast<double>(least_rows_) /
                           static_cast<double>(images_ * rows_);
    return gain + kMeetingSeconds * threads * (steps_ - 1) - restarts * restart_seconds_ - waiting;
  }

  const Program& program_;
  const std::vector<std::optional<Member>>& members_;
  const std::vector<SlotUse>& uses_;
  const Target& target_;
  const double cache_bytes_;
  const int last_;
  // Of the last step's output, in whose rows tiles are measured.
  const int64_t images_;
  const int64_t rows_;

  // By the distance from the last step.
  std::array<double, kMostTiledSteps> leads_{};
  int steps_ = 0;
  int64_t least_rows_ = 1;
  double seconds_ = 0;
  // What the tensors between the steps would cost if they were whole.
  double traffic_seconds_ = 0;
  double restart_seconds_ = 0;
  double band_seconds_ = 0;
  // Of those tensors: for each row of a tile, and what one tile leaves for the next.
  double row_bytes_ = 0;
  double halo_bytes_ = 0;
  double weight_bytes_ = 0;
  double scratch_bytes_ = 0;
};

// Whether each part of a Concat can be written straight into it, which beats copying it in tiles.
bool JoinsInPlace(const Program& program, const Step& step, const std::vector<SlotUse>& uses) {
  if (!step.problem.Is(op::kConcat)) return false;
  const int64_t rank = step.problem.output().rank();
  if (WrapAxis(AxisOf(step.problem), rank) + 1 != rank) return false;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const SlotUse& use = uses[step.inputs[i]];
    if (use.writer < 0 || use.reads > 1 || use.is_output ||
        !program.steps[use.writer].CanWriteInto(step.problem.input(i))) {
      return false;
    }
  }
  return true;
}

}  // namespace

int BandMultiple(const KernelDef& kernel) {
  // oneDNN would generate code for each band, and brings its own threads.
  if (kernel.backend == Backend::kOneDnn) return 0;
  return kernel.compile == nullptr ? 1 : kernel.band_multiple;
}

// Dynamic programming over where each group ends.
std::vector<TileGroup> ChooseTileGroups(const Program& program, const LoweringOptions& options) {
  const auto is_large = [&](int slot) {
    return slot >= static_cast<int>(program.input_count) && !program.slots[slot].constant &&
           (options.tile_bytes || 2 * program.slots[slot].byte_size >
                                      static_cast<size_t>(RatesOf(program.target).working_bytes));
  };
  const auto reads_large = [&](const Step& step) {
    return std::ranges::any_of(step.inputs, is_large);
  };
  if (!options.merges_steps || std::ranges::none_of(program.steps, reads_large)) return {};

  const int count = static_cast<int>(program.steps.size());
  const std::vector<SlotUse> uses = SlotUses(program);
  std::vector<std::optional<Member>> members;
  members.reserve(count);
  for (const Step& step : program.steps) {
    members.push_back(AsMember(step, program.target));
    if (members.back() && JoinsInPlace(program, step, uses)) members.back().reset();
  }
  // For the first i steps: the most gain, and the group that they then end with, if any.
  std::vector<double> gains(count + 1);
  std::vector<std::optional<TileGroup>> endings(count + 1);
  for (int last = 0; last < count; ++last) {
    gains[last + 1] = gains[last];
    const Step& step = program.steps[last];
    if (!members[last] || !reads_large(step)) continue;
    const int64_t row_bytes = members[last]->bands.CutOf(step.inputs.size()).row_bytes;
    GroupCosts costs(program, members, uses, last);
    for (int first = last - 1; first >= 0 && last - first < kMostTiledSteps; --first) {
      if (program.steps[first].is_view()) continue;
      if (!costs.Prepend(first)) break;
      auto [rows, gain] = costs.Best();
      if (options.tile_bytes) gain = last - first;
      if (gain <= 0 || gains[first] + gain <= gains[last + 1]) continue;
      gains[last + 1] = gains[first] + gain;
      endings[last + 1] = {first, last, options.tile_bytes.value_or(rows * row_bytes),
                           costs.StripsPerThread()};
    }
  }
  std::vector<TileGroup> groups;
  for (int end = count; end > 0; end = endings[end] ? endings[end]->first : end - 1) {
    if (endings[end]) groups.push_back(*endings[end]);
  }
  std::ranges::reverse(groups);
  return groups;
}

void AddTileGroup(Program& program, const TileGroup& group) {
  for (int i = group.first; i <= group.last; ++i) {
    Step& step = program.steps[i];
    if (step.is_view()) continue;
    step.group = static_cast<int>(program.groups.size());
    if (i == group.last) break;
    step.scratch_bytes = 0;
    for (const int slot : step.outputs) program.slots[slot].stays_in_tiles = true;
  }
  program.groups.push_back(group);
}

}  // namespace strop
