// One session's binding of a tile group, and the loop over its tiles.
//
// An image is cut into strips, which are the threads' tasks, and a strip into tiles. Each thread
// has a line buffer for every tensor between the steps. For a tile, each step in turn appends the
// rows that its readers lack, and the rows that they are done with are dropped. So only the rows
// that two strips share are computed twice.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"

#include "kernels/core/binder.h"
#include "optimizer/lowering/bands.h"
#include "optimizer/lowering/tile_groups.h"

namespace strop {

class BoundGroup {
 public:
  // A step at its present sizes, with the addresses of its whole operands.
  struct WholeStep {
    const Problem* problem = nullptr;
    const KernelDef* def = nullptr;
    absl::Span<const void* const> inputs;
    absl::Span<void* const> outputs;
  };

  // Both must outlive it.
  BoundGroup(const Program& program, const TileGroup& group);

  // `whole` describes a step of the program. False if the group cannot run at these sizes.
  bool Bind(absl::FunctionRef<WholeStep(int)> whole, const Target& target);
  uint64_t scratch_bytes() const { return threads_ * worker_bytes_; }

  // Must be called under a ThreadScope of the target's thread count. Errors name their node.
  absl::Status Run(std::byte* scratch, bool is_timed) const;
  // After a timed run: the part of its time that went to a step of the program.
  double ShareOf(int step) const;

 private:
  // A kernel that is bound to one shape of band.
  struct Variant {
    BandProblem band;
    BoundKernel kernel;
  };

  struct Place {
    Cut cut;
    // The member that writes it, and which of `places_` that is; -1 if the tensor is whole.
    int writer = -1;
    int source = -1;
    // In a worker's memory: of its line buffer, or of where its planes are gathered.
    uint64_t offset = 0;
  };

  struct Member {
    const Step* step = nullptr;
    bool flushes_subnormals = false;
    // Its inputs and then its outputs, in `places_`.
    size_t first_place = 0;
    WholeStep whole;
    std::optional<Bands> bands;
    // The first `variant_count` are bound to the present sizes.
    std::vector<std::unique_ptr<Variant>> variants;
    size_t variant_count = 0;
    // The most rows that its line buffers hold, and that it reads of input 0.
    int64_t most_held = 0;
    int64_t most_read = 0;
  };

  // What one member does for one tile.
  struct Band {
    RowRange rows;
    // Null if there are no rows.
    const Variant* variant = nullptr;
    // The first row of input 0 that it reads, and the first that its line buffers hold.
    int64_t first_read = 0;
    int64_t first_held = 0;
  };

  // One thread's, by member.
  struct alignas(kAlignment) Times {
    std::array<double, kMostTiledSteps> seconds{};
  };

  bool CutOperands();
  void ChooseTiles();
  template <typename Visit>
  void ForEachReader(size_t writer, const Visit& visit) const;
  void Schedule(int64_t tile, RowRange rows, bool starts_strip);
  bool BindBand(Member& member, Band& band);
  void PlaceBuffers();

  absl::Status RunStrip(int64_t task, std::byte* memory, Times* times) const;
  void DropRows(size_t index, const Band& band, int64_t dropped, std::byte* memory) const;
  absl::Status RunBand(size_t index, const Band* bands, int64_t image, std::byte* memory) const;

  int64_t FirstTileOf(int64_t strip) const { return tiles_ * strip / strips_; }

  const Program& program_;
  const TileGroup& group_;
  std::vector<Member> members_;
  std::vector<Place> places_;

  Target target_;
  int threads_ = 1;
  int64_t images_ = 1;
  // Of one image.
  int64_t strips_ = 1;
  int64_t tiles_ = 1;
  // By tile, and then by member.
  std::vector<Band> bands_;
  // A worker's memory starts with its kernels' scratch.
  uint64_t kernel_bytes_ = 0;
  uint64_t worker_bytes_ = 0;
  mutable std::vector<Times> times_;
};

}  // namespace strop
