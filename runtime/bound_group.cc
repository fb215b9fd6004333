#include "runtime/bound_group.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "schema/graph/op_def.h"
#include "schema/support/stopwatch.h"

namespace strop {

BoundGroup::BoundGroup(const Program& program, const TileGroup& group)
    : program_(program), group_(group) {
  for (int i = group.first; i <= group.last; ++i) {
    const Step& step = program.steps[i];
    if (step.is_view()) continue;
    Member& member = members_.emplace_back();
    member.step = &step;
    member.flushes_subnormals = step.flushes_subnormals();
    member.first_place = places_.size();
    for (const int slot : step.inputs) {
      Place& place = places_.emplace_back();
      for (int writer = 0; writer + 1 < std::ssize(members_); ++writer) {
        const Step& earlier = *members_[writer].step;
        const auto output = std::ranges::find(earlier.outputs, slot);
        if (output == earlier.outputs.end()) continue;
        place.writer = writer;
        place.source = static_cast<int>(members_[writer].first_place + earlier.inputs.size() +
                                        (output - earlier.outputs.begin()));
      }
    }
    for (size_t k = 0; k < step.outputs.size(); ++k) {
      places_.emplace_back();
      if (i == group.last) continue;
      places_.back() = {.writer = static_cast<int>(members_.size()) - 1,
                        .source = static_cast<int>(places_.size()) - 1};
    }
  }
}

bool BoundGroup::Bind(absl::FunctionRef<WholeStep(int)> whole, const Target& target) {
  target_ = target.WithThreads(1);
  threads_ = target.threads;
  for (Member& member : members_) {
    member.whole = whole(static_cast<int>(member.step - program_.steps.data()));
    member.variant_count = 0;
    member.most_held = member.most_read = 0;
  }
  if (!CutOperands()) return false;
  ChooseTiles();
  kernel_bytes_ = 0;
  for (size_t i = 0; i < bands_.size(); ++i) {
    if (!BindBand(members_[i % members_.size()], bands_[i])) return false;
  }
  PlaceBuffers();
  if (std::ssize(times_) < threads_) times_.resize(threads_);
  return true;
}

bool BoundGroup::CutOperands() {
  images_ = 0;
  for (Member& member : members_) {
    member.bands = Bands::Of(*member.whole.problem);
    if (!member.bands || (images_ != 0 && images_ != member.bands->images())) return false;
    images_ = member.bands->images();
    const size_t inputs = member.step->inputs.size();
    for (size_t i = 0; i < inputs + member.step->outputs.size(); ++i) {
      Place& place = places_[member.first_place + i];
      place.cut = member.bands->CutOf(i);
      if (place.source >= 0 && !place.cut.Matches(places_[place.source].cut)) return false;
    }
  }
  return true;
}

void BoundGroup::ChooseTiles() {
  const Member& last = members_.back();
  const int64_t row_bytes = places_[last.first_place + last.step->inputs.size()].cut.row_bytes;
  const int64_t multiple = BandMultiple(*last.whole.def);
  const int64_t rows = last.bands->rows();
  // Sizes from here on are in multiples.
  const int64_t size = CeilDivide(rows, multiple);
  const int64_t tile = std::max<int64_t>(group_.tile_bytes / (row_bytes * multiple), 1);
  // Whole images are the better tasks, if the threads get equal shares of them.
  const bool shares_image = images_ % threads_ != 0;
  strips_ = shares_image ? std::min<int64_t>(threads_ * group_.strips_per_thread, size) : 1;
  tiles_ = std::min(CeilDivide(size, tile * strips_) * strips_, size);
  bands_.resize(tiles_ * members_.size());
  // Strips are as equal as can be. In a single one the tiles are, which leaves fewer shapes to
  // bind.
  const auto first_row = [&](int64_t i) {
    return std::min((shares_image ? size * i / tiles_ : tile * i) * multiple, rows);
  };
  for (int64_t strip = 0; strip < strips_; ++strip) {
    for (int64_t i = FirstTileOf(strip); i < FirstTileOf(strip + 1); ++i) {
      Schedule(i, {first_row(i), first_row(i + 1)}, i == FirstTileOf(strip));
    }
  }
}

// Calls visit(member's index, its bands, its input).
template <typename Visit>
void BoundGroup::ForEachReader(size_t writer, const Visit& visit) const {
  for (size_t reader = writer + 1; reader < members_.size(); ++reader) {
    const Member& member = members_[reader];
    for (size_t i = 0; i < member.step->inputs.size(); ++i) {
      if (places_[member.first_place + i].writer == static_cast<int>(writer)) {
        visit(reader, *member.bands, i);
      }
    }
  }
}

// Each member goes on from where it stopped, as far as its readers need.
void BoundGroup::Schedule(int64_t tile, RowRange rows, bool starts_strip) {
  Band* bands = &bands_[tile * members_.size()];
  bands[members_.size() - 1] = {.rows = rows};
  for (size_t index = members_.size() - 1; index-- > 0;) {
    const Member& member = members_[index];
    RowRange needed{member.bands->rows(), 0};
    ForEachReader(index, [&](size_t reader, const Bands& of_reader, size_t input) {
      const auto [begin, end] = bands[reader].rows;
      if (begin == of_reader.rows()) return;
      // A reader with nothing to do now still needs its next rows later.
      const RowRange read = of_reader.InputRows(input, {begin, std::max(end, begin + 1)});
      needed.begin = std::min(needed.begin, read.begin);
      if (begin < end) needed.end = std::max(needed.end, read.end);
    });
    const int64_t multiple = BandMultiple(*member.whole.def);
    const int64_t begin = starts_strip ? needed.begin - needed.begin % multiple
                                       : (bands - members_.size())[index].rows.end;
    const int64_t end = std::min(CeilDivide(needed.end, multiple) * multiple, member.bands->rows());
    bands[index] = {.rows = {begin, std::max(begin, end)},
                    .first_held = std::min(begin, needed.begin)};
  }
}

bool BoundGroup::BindBand(Member& member, Band& band) {
  member.most_held = std::max(member.most_held, band.rows.end - band.first_held);
  if (band.rows.size() == 0) return true;
  const RowRange read = member.bands->InputRows(0, band.rows);
  band.first_read = read.begin;
  member.most_read = std::max(member.most_read, read.size());
  const BandShape shape = member.bands->ShapeOf(band.rows);
  // Shapes repeat within a few tiles or, in a Resize, never. So the search need not go far back.
  constexpr size_t kMostSearched = 16;
  for (size_t i = member.variant_count; i > 0 && member.variant_count - i < kMostSearched; --i) {
    band.variant = member.variants[i - 1].get();
    if (band.variant->band.shape() == shape) return true;
  }
  if (member.variant_count == member.variants.size()) {
    member.variants.push_back(std::make_unique<Variant>());
  }
  Variant& variant = *member.variants[member.variant_count++];
  band.variant = &variant;
  variant.band.Set(*member.bands, shape);
  const KernelDef& def = *member.whole.def;
  const Problem& problem = variant.band.problem();
  if (def.compile == nullptr && def.estimate != nullptr && !def.estimate(problem, target_).ok()) {
    return false;
  }
  if (!variant.kernel.Bind(def, member.step->kernel, problem, target_).ok()) return false;
  kernel_bytes_ = std::max(kernel_bytes_, AlignUp(variant.kernel.scratch_bytes()));
  return true;
}

void BoundGroup::PlaceBuffers() {
  worker_bytes_ = kernel_bytes_;
  for (const Member& member : members_) {
    const size_t inputs = member.step->inputs.size();
    for (size_t i = 0; i < inputs + member.step->outputs.size(); ++i) {
      Place& place = places_[member.first_place + i];
      if (i < inputs && place.source >= 0) {
        place.offset = places_[place.source].offset;
      } else if (place.source >= 0 || place.cut.planes > 1) {
        const int64_t rows = i < inputs ? place.cut.planes * member.most_read : member.most_held;
        place.offset = worker_bytes_;
        // Rows are often whole pages, and a load waits for a store at the same place in one.
        constexpr uint64_t kStagger = 9 * kAlignment;
        worker_bytes_ += AlignUp(rows * place.cut.row_bytes) + kStagger;
      }
    }
  }
}

absl::Status BoundGroup::Run(std::byte* scratch, bool is_timed) const {
  if (is_timed) std::ranges::fill(times_, Times());
  absl::Status failure;
  std::atomic_flag has_failed;
  // Each strip is worth a thread's while.
  constexpr int64_t kTaskCost = 1 << 16;
  ParallelFor(images_ * strips_, kTaskCost, [&](Region tasks) {
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      absl::Status status = RunStrip(task, scratch + tasks.worker * worker_bytes_,
                                     is_timed ? &times_[tasks.worker] : nullptr);
      if (!status.ok() && !has_failed.test_and_set()) failure = std::move(status);
    }
  });
  return failure;
}

absl::Status BoundGroup::RunStrip(int64_t task, std::byte* memory, Times* times) const {
  const int64_t strip = task % strips_;
  const size_t count = members_.size();
  const Band* const first = bands_.data() + FirstTileOf(strip) * count;
  const Band* const end = bands_.data() + FirstTileOf(strip + 1) * count;
  std::optional<FloatModeScope> flushing;
  for (const Band* bands = first; bands != end; bands += count) {
    for (size_t index = 0; index < count; ++index) {
      const Member& member = members_[index];
      const Band& band = bands[index];
      std::optional<Stopwatch> clock;
      if (times != nullptr) clock.emplace();
      if (bands != first && index + 1 < count) {
        DropRows(index, band, band.first_held - (bands - count)[index].first_held, memory);
      }
      if (band.variant == nullptr) continue;
      if (!member.flushes_subnormals) {
        flushing.reset();
      } else if (!flushing) {
        flushing.emplace(FlushingFloatMode());
      }
      const absl::Status status = RunBand(index, bands, task / strips_, memory);
      if (!status.ok()) {
        return WithContext(status,
                           DescribeNode(member.step->name, member.step->problem.op->name()));
      }
      if (times != nullptr) times->seconds[index] += clock->Seconds();
    }
  }
  return absl::OkStatus();
}

// Moves the rows that are still needed to the start of the member's line buffers.
void BoundGroup::DropRows(size_t index, const Band& band, int64_t dropped,
                          std::byte* memory) const {
  const int64_t kept = band.rows.begin - band.first_held;
  if (kept == 0 || dropped == 0) return;
  const Step& step = *members_[index].step;
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const Place& place = places_[members_[index].first_place + step.inputs.size() + i];
    std::byte* buffer = memory + place.offset;
    std::memmove(buffer, buffer + dropped * place.cut.row_bytes, kept * place.cut.row_bytes);
  }
}

// No step writes to its inputs here, so the cast is safe.
absl::Status BoundGroup::RunBand(size_t index, const Band* bands, int64_t image,
                                 std::byte* memory) const {
  const Member& member = members_[index];
  const Band& band = bands[index];
  const size_t inputs = member.whole.inputs.size();
  const size_t count = inputs + member.whole.outputs.size();
  std::array<void*, kMostTiledOperands> operands;
  for (size_t i = 0; i < count; ++i) {
    const auto& [cut, writer, source, offset] = places_[member.first_place + i];
    const int64_t row = cut.row_axis < 0 ? 0 : i == 0 ? band.first_read : band.rows.begin;
    if (writer >= 0) {
      operands[i] = memory + offset + (row - bands[writer].first_held) * cut.row_bytes;
      continue;
    }
    auto* whole = static_cast<std::byte*>(i < inputs ? const_cast<void*>(member.whole.inputs[i])
                                                     : member.whole.outputs[i - inputs]);
    const int64_t first_row = (cut.image_axis < 0 ? 0 : image * cut.planes * cut.rows) + row;
    operands[i] = whole + first_row * cut.row_step;
    if (cut.planes == 1) continue;
    const int64_t bytes = band.variant->band.shape().input_rows * cut.row_bytes;
    for (int64_t plane = 0; plane < cut.planes; ++plane) {
      std::memcpy(memory + offset + plane * bytes,
                  whole + (first_row + plane * cut.rows) * cut.row_bytes, bytes);
    }
    operands[i] = memory + offset;
  }
  return band.variant->kernel.Run({band.variant->band.problem(),
                                   {operands.data(), inputs},
                                   {operands.data() + inputs, count - inputs},
                                   memory});
}

double BoundGroup::ShareOf(int step) const {
  double own = 0;
  double all = 0;
  for (const Times& times : times_) {
    for (size_t i = 0; i < members_.size(); ++i) {
      all += times.seconds[i];
      if (members_[i].step == &program_.steps[step]) own += times.seconds[i];
    }
  }
  return all > 0 ? own / all : 0;
}

}  // namespace strop
