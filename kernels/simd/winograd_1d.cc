// Winograd convolution along one axis, for any number of taps, dilation and groups: about half the
// multiplications of direct convolution. microkernels/winograd_1d.h defines tiles and points.
//
// A long filter is cut into sections, each four taps after the one before. That is also the
// distance between tiles, so section s of tile t reads the points of tile t + s. Each tile is then
// transformed once, and the sections add up inside each point's GEMM.
//
// The weights are packed as for direct convolution, and are transformed on every run. In one
// dimension that is little work, and it keeps the model from growing. It also lets a block with a
// NaN, an infinity or a large number fall back to direct convolution at full speed.
#include <algorithm>
#include <optional>

#include "kernels/common/channel_slopes.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
#include "kernels/microkernels/microparams.h"
#include "kernels/simd/dense_gemm.h"
#include "kernels/simd/direct_convolution.h"
#include "kernels/simd/simd.h"
#include "schema/ops/activation.h"

namespace strop::simd {
namespace {

// How a filter is cut into sections. Place p of section s holds tap 4 * s + p - lead. Only the
// first section uses its place 0, and only if that saves a section.
struct FilterSections {
  explicit FilterSections(int64_t taps)
      : taps(taps), count(CeilDivide(taps - 1, 4)), lead(taps == 4 * count + 1 ? 0 : 1) {}

  // How many sections, from the first on, have weights at this point.
  int64_t AtPoint(int64_t point) const {
    return point == 0 ? 1 - lead : point < LineTiles::kPoints - 1 ? count : (lead + taps - 1) / 4;
  }
  // The sum of that over the earlier points.
  int64_t BeforePoint(int64_t point) const {
    return point == 0 ? 0 : AtPoint(0) + (point - 1) * count;
  }
  // Multiplications for a tile, where direct convolution has four for each tap.
  int64_t products() const { return BeforePoint(7) + AtPoint(7); }
  int64_t points() const { return 6 + AtPoint(0) + std::min<int64_t>(AtPoint(7), 1); }

  int64_t taps;
  int64_t count;
  int64_t lead;
};

// A convolution as one over independent lines. Where the filter runs along an outer axis, a line
// takes in the inner axes too, and their size multiplies the dilation.
struct ConvolutionLines {
  static absl::StatusOr<ConvolutionLines> Of(const Problem& problem) {
    ConvolutionLines lines{.count = problem.input().dims[0]};
    for (const WindowAxis& axis : Window::Of(problem).axes) {
      WindowAxis& line = lines.axis;
      if (axis.stride != 1) return Unsupported("it has a stride");
      if (axis.kernel > 1 && line.kernel == 1) {
        line = axis;
      } else if (axis.kernel > 1 || axis.pad_begin != 0 || axis.pad_end != 0) {
        return Unsupported("its window has more than one axis");
      } else if (line.kernel == 1) {
        lines.count *= axis.input;
      } else {
        for (int64_t* size : {&line.input, &line.output, &line.dilation, &line.pad_begin}) {
          if (__builtin_mul_overflow(*size, axis.input, size)) return TooWide();
        }
      }
    }
    if (lines.axis.kernel == 1) return Unsupported("it has a single tap");
    // The microkernels count pixels in intptr_t, which may have 32 bits.
    constexpr int64_t kFarthest = 1 << 28;
    if (lines.axis.dilation > kFarthest / (lines.axis.kernel + LineTiles::kPoints) ||
        lines.axis.pad_begin > kFarthest) {
      return TooWide();
    }
    return lines;
  }
  static absl::Status TooWide() { return Unsupported("the window is too wide"); }

  // In each line.
  int64_t tiles() const {
    const int64_t span = LineTiles::kOutputs * axis.dilation;
    return axis.output / span * axis.dilation + std::min(axis.output % span, axis.dilation);
  }

  int64_t count;
  WindowAxis axis;
};

// The layout that direct convolution has, so that plans with either kernel share the weights:
// [group][panel][tap][input channel][column].
WeightPacking DirectPacking(const Problem& problem, const MicrokernelTable& ukernels) {
  ConvolutionParts parts(problem);
  parts.AssumeNominalSizes(problem);
  return DirectConvolution(parts.At(0), {.ukernels = &ukernels, .working_bytes = 1 << 16}, 1)
      .packing();
}

// What no size changes.
struct LineFilters {
  const MicrokernelTable* ukernels;
  WeightPacking packing;
  FloatEpilogue epilogue;
};

struct CompiledLineFilters {
  LineFilters filters;
  Bytes weights;
};

// A task transforms a block of tiles, and multiplies it by a range of panels.
class LineWinograd {
 public:
  LineWinograd(const LineFilters& filters, const ConvolutionLines& lines, const Target& target)
      : filters_(filters),
        lines_(lines),
        sections_(lines.axis.kernel),
        depth_(filters.packing.row_sizes[3]),
        channels_(filters.packing.groups * depth_),
        line_tiles_(lines.tiles()) {
    // More transformed weights than this would come from main memory, at twice the originals' size.
    constexpr int64_t kMostSharedBytes = 6 << 20;
    // A block of this many tiles spends only some percent on transforming the weights for itself.
    constexpr int64_t kLargeBlockTiles = 120;
    shares_weights_ =
        all_weight_bytes() <= kMostSharedBytes && lines.count * line_tiles_ > kLargeBlockTiles;
    // Half of the cache is for a block's points, and half for the weights in use.
    const int64_t budget = RatesOf(target).working_bytes / 2;
    int64_t most = kLargeBlockTiles;
    if (shares_weights_) {
      // Small blocks do well, but the next block transforms again the tiles that only later
      // sections read.
      const int64_t rows = filters.ukernels->gemm_f32.row_multiple;
      const int64_t wanted = 2 + (sections_.count - 1) * lines.axis.dilation / 8;
      most = rows *
             std::clamp<int64_t>(budget / (4 * sections_.points() * channels_ * rows), 1, wanted);
    }
    const bool fills_gemm_tiles = shares_weights_ && line_tiles_ > most;
    block_tiles_ = fills_gemm_tiles ? most : EvenPart(line_tiles_, most);
    block_lines_ = std::clamp<int64_t>(most / line_tiles_, 1, lines.count);
    blocks_ = CeilDivide(lines.count, block_lines_) * CeilDivide(line_tiles_, block_tiles_);
    // Few blocks would balance badly, so threads then take panels, and each transforms the input.
    if (blocks_ < 8 * target.threads) splits_ = std::min<int64_t>(target.threads, panel_count());
    section_rows_ = std::min(lines.axis.dilation, block_tiles_);
    // Shared weights are in use for one point and prefetched for the next.
    const int64_t rows_in_use = shares_weights_ ? 2 * sections_.count : sections_.products();
    constexpr int64_t kShortestChunk = 64;
    chunk_ =
        EvenPart(depth_, std::max(budget / (4 * rows_in_use * panels().width), kShortestChunk));
    // Arm's GEMM prefetches only as much as it reads of the weights.
    prefetches_pixels_ = fills_gemm_tiles && !IsArm(target);
  }

  // Without the memory traffic of the operands.
  double Seconds(const Target& target) const {
    const MicrokernelTable& ukernels = *filters_.ukernels;
    const auto real = [](int64_t number) { return static_cast<double>(number); };
    const double vectors = real(groups() * panels().padded / ukernels.lanes);
    const double tiles = real(lines_.count * line_tiles_);
    const double gemms = real(sections_.points() * CeilDivide(depth_, chunk_));
    const double weights = real(sections_.products() * depth_) * vectors;
    // As in DirectConvolution::Seconds, with the same overheads of a row and of a call.
    const double efficiency = panels().width == ukernels.lanes ? 0.75 : 0.95;
    const double multiplying = tiles * (weights / efficiency + 2 * gemms * vectors);
    const double calling =
        gemms * real(panel_count()) *
        ((IsArm(target) ? 4.8 + 3 * real(sections_.count) : 4.8) * tiles + 250 * real(blocks_));
    // In the time of an FMA, for each vector that a transform reads or writes as a point.
    constexpr double kPointCost = 5;
    const double points =
        real(sections_.points()) *
        (real(blocks_ * block_rows() * CeilDivide(channels_, ukernels.lanes)) + tiles * vectors);
    const double weight_points = weights * (shares_weights_ ? 2 : real(blocks_));
    return (multiplying + kPointCost * (points + weight_points)) /
               VectorsPerSecond(ukernels, target) +
           ScalarSeconds(calling, target);
  }

  void Bind(const Bytes& weights, Binder& binder) {
    weights_ = reinterpret_cast<const float*>(weights.data());
    const absl::Span<float> zeros = binder.NewArray<float>(channels_);
    std::ranges::fill(zeros, 0.0F);
    zeros_ = reinterpret_cast<const char*>(zeros.data());
    ListSegments(binder);

    const int64_t lanes = filters_.ukernels->lanes;
    const int64_t panel_vectors = sections_.products() * depth_ * panels().width / lanes;
    if (shares_weights_) {
      binder.AddScratch(all_weight_bytes());
      binder.AddPhase<&LineWinograd::TransformPanels>(this, panel_count(), 4 * panel_vectors);
    }
    worker_step_ =
        input_bytes() + sum_bytes() +
        (shares_weights_ ? 0 : AlignUp(4 * sections_.products() * chunk_ * panels().width));
    workers_offset_ = binder.AddScratch(binder.threads() * worker_step_);
    binder.AddPhase<&LineWinograd::RunBlocks>(
        this, splits_ * blocks_,
        block_lines_ * block_tiles_ * panel_vectors * panel_count() / splits_);
  }

 private:
  // The same tiles of some lines.
  struct Block {
    int64_t first_line, lines, first_tile, tiles;
    // The worker's points before and after the GEMMs, and its transformed weights.
    char* inputs;
    char* sums;
    float* weights;
    bool is_direct = false;
  };

  struct Panel {
    // The first input channel and the first output channel.
    int64_t channel, column;
    int64_t columns, padded;
    // How many weights precede it, for one tap.
    int64_t start;
  };

  // Cuts `size` into nearly equal parts of at most `most`, and returns the size of one.
  static int64_t EvenPart(int64_t size, int64_t most) {
    return CeilDivide(size, CeilDivide(size, most));
  }

  const Panels& panels() const { return filters_.packing.panels; }
  int64_t groups() const { return filters_.packing.groups; }
  int64_t panel_count() const { return groups() * panels().count; }
  int64_t all_weight_bytes() const {
    return 4 * sections_.products() * channels_ * panels().padded;
  }
  // Of transformed input.
  int64_t line_rows() const { return (sections_.count - 1) * section_rows_ + block_tiles_; }
  int64_t block_rows() const { return block_lines_ * line_rows(); }
  // From one point's matrix to the next, in bytes. An odd number of cache lines keeps the points
  // of a tile from competing for one set of the cache.
  static int64_t PointStep(int64_t floats) { return (CeilDivide(4 * floats, 64) | 1) * 64; }
  int64_t input_step() const { return PointStep(block_rows() * channels_); }
  int64_t sum_step() const { return PointStep(block_lines_ * block_tiles_ * panels().width); }
  int64_t input_bytes() const { return LineTiles::kPoints * input_step(); }
  int64_t sum_bytes() const { return LineTiles::kPoints * sum_step(); }

  Panel PanelAt(int64_t index) const {
    const int64_t group = index / panels().count;
    const int64_t panel = index % panels().count;
    return {group * depth_, group * panels().columns + panels().First(panel),
            panels().Columns(panel), panels().PaddedColumns(panel),
            (group * panels().padded + panels().First(panel)) * depth_};
  }

  // A row of a point's GEMM has a segment for each section. For direct convolution it has one for
  // each tap, which are here those of a tile's first output.
  void ListSegments(Binder& binder) {
    const int64_t section_step = 4 * section_rows_ * channels_;
    int64_t* sections = binder.NewArray<int64_t>(sections_.count).data();
    for (int64_t i = 0; i < sections_.count; ++i) sections[i] = i * section_step;
    int64_t* taps = binder.NewArray<int64_t>(sections_.taps).data();
    for (int64_t i = 0; i < sections_.taps; ++i) {
      const int64_t section = std::max<int64_t>(i + sections_.lead - 1, 0) / 4;
      taps[i] = section * section_step + (i + sections_.lead - 4 * section) * input_step();
    }
    section_segments_ = sections;
    tap_segments_ = taps;
  }

  const float* TapWeights(const Panel& panel, int64_t tap, int64_t channel) const {
    return weights_ + panel.start * sections_.taps + (tap * depth_ + channel) * panel.padded;
  }
  // As [group][panel][chunk][point][section][input channel][column].
  float* SharedWeights(const KernelCall& call, const Panel& panel, int64_t channel) const {
    return reinterpret_cast<float*>(call.scratch) +
           sections_.products() * (panel.start + channel * panel.padded);
  }

  // The chunk of a panel's weights that starts at this input channel.
  void TransformChunk(const Panel& panel, int64_t channel, float* transformed) const {
    const int64_t count = std::min(chunk_, depth_ - channel) * panel.padded;
    for (int64_t section = 0; section < sections_.count; ++section) {
      std::array<const float*, LineTiles::kTaps> taps{};
      for (int64_t place = section == 0 ? sections_.lead : 1; place < LineTiles::kTaps; ++place) {
        const int64_t tap = 4 * section + place - sections_.lead;
        if (tap < sections_.taps) taps[place] = TapWeights(panel, tap, channel);
      }
      std::array<float*, LineTiles::kPoints> points{};
      for (int64_t point = 0; point < LineTiles::kPoints; ++point) {
        if (section >= sections_.AtPoint(point)) continue;
        points[point] = transformed + (sections_.BeforePoint(point) + section) * count;
      }
      filters_.ukernels->winograd_1d.weights(taps.data(), static_cast<intptr_t>(count),
                                             points.data());
    }
  }

  void TransformPanels(const KernelCall& call, Region region) const {
    for (int64_t index = region.begin; index < region.end; ++index) {
      const Panel panel = PanelAt(index);
      for (int64_t channel = 0; channel < depth_; channel += chunk_) {
        TransformChunk(panel, channel, SharedWeights(call, panel, channel));
      }
    }
  }

  LineTiles TilesOf(const Block& block, int64_t point_step, int64_t tile_floats) const {
    return {.first = static_cast<intptr_t>(block.first_tile),
            .count = static_cast<intptr_t>(block.tiles),
            .dilation = static_cast<intptr_t>(lines_.axis.dilation),
            .point_step = static_cast<intptr_t>(point_step),
            .tile_step = static_cast<intptr_t>(4 * tile_floats),
            .has_first_point = sections_.AtPoint(0) > 0,
            .has_last_point = sections_.AtPoint(7) > 0,
            .is_direct = block.is_direct};
  }

  // Returns false if the block needs direct convolution.
  bool TransformInputs(const KernelCall& call, const Block& block) const {
    const WindowAxis& axis = lines_.axis;
    LineTiles tiles = TilesOf(block, input_step(), channels_);
    LineInput input{.zeros = zeros_,
                    .length = static_cast<intptr_t>(axis.input),
                    .channels = static_cast<intptr_t>(channels_),
                    .pad = static_cast<intptr_t>(axis.pad_begin + sections_.lead * axis.dilation)};
    for (int64_t line = 0; line < block.lines; ++line) {
      input.pixels = call.In<char>() + 4 * (block.first_line + line) * axis.input * channels_;
      // Each section's rows run on into the next one's, unless the dilation exceeds the block.
      for (int64_t section = 0; section < sections_.count; ++section) {
        const bool is_last = section + 1 == sections_.count;
        tiles.first = static_cast<intptr_t>(block.first_tile + section * axis.dilation);
        tiles.count =
            static_cast<intptr_t>(is_last ? block.tiles : std::min(block.tiles, section_rows_));
        tiles.points =
            block.inputs + (line * line_rows() + section * section_rows_) * tiles.tile_step;
        if (!filters_.ukernels->winograd_1d.input(tiles, input)) return false;
      }
    }
    return true;
  }

  // Without its input, weights and output.
  GemmBlock GemmOf(const Block& block, const Panel& panel) const {
    GemmBlock gemm =
        DenseGemmBlock(nullptr, channels_, block.lines * block.tiles, depth_, panel.padded);
    gemm.line_length = block.tiles;
    gemm.input_steps.line_step = line_rows() * gemm.input_steps.step;
    gemm.output_steps.line_step = block.tiles * gemm.output_steps.step;
    gemm.columns = panel.padded;
    return gemm;
  }

  // The transforms would wait for memory, so the GEMMs of points 1 to 3 prefetch this panel's share
  // of the next block's input, output and residual. Returns nothing for the other points.
  absl::Span<const char> PixelsToPrefetch(const KernelCall& call, const Block& block, int64_t panel,
                                          int64_t point) const {
    const WindowAxis& axis = lines_.axis;
    const char* data = call.Out<char>();
    int64_t pixel_step = 4 * groups() * panels().columns;
    int64_t length = axis.output;
    int64_t first = 4 * (block.first_tile + block.tiles + axis.dilation - 1);
    if (point == 1) {
      data = call.In<char>();
      pixel_step = 4 * channels_;
      length = axis.input;
      first += 4 * sections_.count * axis.dilation - axis.pad_begin;
    } else if (point == 3 && call.has_input(kResidualInput) &&
               call.In<char>(kResidualInput) != data) {
      data = call.In<char>(kResidualInput);
    } else if (point != 2) {
      return {};
    }
    if (first < 0 || first >= length) return {};
    const int64_t share = std::min(4 * block_tiles_, length - first) * pixel_step / panel_count();
    return {data + (block.first_line * length + first) * pixel_step + panel * share,
            static_cast<size_t>(share)};
  }

  // A tap of the chunk that follows this one. Returns nothing if there is no such tap.
  absl::Span<const char> TapToPrefetch(int64_t index, int64_t channel, int64_t tap) const {
    channel += chunk_;
    if (channel >= depth_) {
      channel = 0;
      ++index;
    }
    if (tap >= sections_.taps || index == panel_count()) return {};
    const Panel panel = PanelAt(index);
    return {reinterpret_cast<const char*>(TapWeights(panel, tap, channel)),
            static_cast<size_t>(4 * std::min(chunk_, depth_ - channel) * panel.padded)};
  }

  void MultiplyPoints(const KernelCall& call, const Block& block, int64_t index) const {
    const Panel panel = PanelAt(index);
    GemmBlock gemm = GemmOf(block, panel);
    gemm.segments = section_segments_;
    for (int64_t channel = 0; channel < depth_; channel += chunk_) {
      float* weights = shares_weights_ ? SharedWeights(call, panel, channel) : block.weights;
      if (!shares_weights_) TransformChunk(panel, channel, weights);
      gemm.weights = reinterpret_cast<const char*>(weights);
      gemm.segment_k_groups = std::min(chunk_, depth_ - channel);
      const int64_t section_bytes = 4 * gemm.segment_k_groups * panel.padded;
      for (int64_t point = sections_.lead; point < LineTiles::kPoints; ++point) {
        gemm.segment_count = sections_.AtPoint(point);
        if (gemm.segment_count == 0) break;
        gemm.input = block.inputs + point * input_step() + 4 * (panel.channel + channel);
        gemm.epilogue.output = block.sums + point * sum_step();
        gemm.epilogue.residual = channel > 0 ? gemm.epilogue.output : nullptr;
        const char* end = gemm.weights + gemm.segment_count * section_bytes;
        absl::Span<const char> ahead;
        if (!shares_weights_) {
          ahead = TapToPrefetch(index, channel, point - sections_.lead);
        } else if (prefetches_pixels_ && channel == 0) {
          ahead = PixelsToPrefetch(call, block, index, point);
        }
        const bool fetches_next_point = shares_weights_ && ahead.empty();
        gemm.next_weights = fetches_next_point ? end : ahead.data();
        gemm.next_bytes = fetches_next_point ? sections_.count * section_bytes : std::ssize(ahead);
        filters_.ukernels->gemm_f32.run(gemm);
        gemm.weights = end;
      }
    }
  }

  void MultiplyPixels(const Block& block, const Panel& panel) const {
    GemmBlock gemm = GemmOf(block, panel);
    gemm.segments = tap_segments_;
    gemm.segment_count = sections_.taps;
    gemm.weights = reinterpret_cast<const char*>(TapWeights(panel, 0, 0));
    for (int64_t i = 0; i < LineTiles::kOutputs; ++i) {
      gemm.input = block.inputs + i * input_step() + 4 * panel.channel;
      gemm.epilogue.output = block.sums + (i + 1) * sum_step();
      filters_.ukernels->gemm_f32.run(gemm);
    }
  }

  void TransformOutputs(const KernelCall& call, const Block& block, const Panel& panel) const {
    const int64_t pixel_step = 4 * groups() * panels().columns;
    LineTiles tiles = TilesOf(block, sum_step(), panel.padded);
    Epilogue epilogue{.floats = filters_.epilogue};
    if (call.has_input(kBiasInput)) epilogue.bias = call.In<float>(kBiasInput) + panel.column;
    for (int64_t line = 0; line < block.lines; ++line) {
      const int64_t at =
          (block.first_line + line) * lines_.axis.output * pixel_step + 4 * panel.column;
      epilogue.output = call.Out<char>() + at;
      if (call.has_input(kResidualInput)) epilogue.residual = call.In<char>(kResidualInput) + at;
      tiles.points = block.sums + line * block.tiles * tiles.tile_step;
      filters_.ukernels->winograd_1d.output(tiles, static_cast<intptr_t>(lines_.axis.output),
                                            static_cast<intptr_t>(panel.columns),
                                            static_cast<intptr_t>(pixel_step), epilogue);
    }
  }

  Block BlockAt(int64_t index, char* memory) const {
    const int64_t across = CeilDivide(line_tiles_, block_tiles_);
    const int64_t line = index / across * block_lines_;
    const int64_t tile = index % across * block_tiles_;
    return {line,
            std::min(block_lines_, lines_.count - line),
            tile,
            std::min(block_tiles_, line_tiles_ - tile),
            memory,
            memory + input_bytes(),
            reinterpret_cast<float*>(memory + input_bytes() + sum_bytes())};
  }

  void RunBlocks(const KernelCall& call, Region region) const {
    char* memory =
        reinterpret_cast<char*>(call.scratch) + workers_offset_ + region.worker * worker_step_;
    for (int64_t task = region.begin; task < region.end; ++task) {
      Block block = BlockAt(task % blocks_, memory);
      block.is_direct = !TransformInputs(call, block);
      if (block.is_direct) TransformInputs(call, block);
      const int64_t split = task / blocks_;
      const int64_t end = panel_count() * (split + 1) / splits_;
      for (int64_t index = panel_count() * split / splits_; index < end; ++index) {
        if (block.is_direct) {
          MultiplyPixels(block, PanelAt(index));
        } else {
          MultiplyPoints(call, block, index);
        }
        TransformOutputs(call, block, PanelAt(index));
      }
    }
  }

  LineFilters filters_;
  ConvolutionLines lines_;
  FilterSections sections_;
  // Input channels: of a group, and of all.
  int64_t depth_;
  int64_t channels_;
  int64_t line_tiles_;
  // Whether a first phase transforms all the weights. If not, each task transforms its own, a chunk
  // at a time, which then stays in the cache.
  bool shares_weights_ = false;
  bool prefetches_pixels_ = false;
  // Input channels in a chunk.
  int64_t chunk_ = 1;
  int64_t block_tiles_ = 1;
  int64_t block_lines_ = 1;
  int64_t blocks_ = 1;
  // Tasks for each block.
  int64_t splits_ = 1;
  // How many rows of transformed input each section starts after the one before.
  int64_t section_rows_ = 1;

  const float* weights_ = nullptr;
  const char* zeros_ = nullptr;
  const int64_t* section_segments_ = nullptr;
  const int64_t* tap_segments_ = nullptr;
  uint64_t workers_offset_ = 0;
  uint64_t worker_step_ = 0;
};

// For long lines, so that the choice depends on no size.
absl::StatusOr<LineFilters> ChooseFilters(const Problem& problem, int64_t taps,
                                          const Target& target) {
  const ConvolutionLines nominal{
      1, {.input = NominalSize(1), .output = NominalSize(1), .kernel = taps}};
  std::optional<LineFilters> best;
  double least = 0;
  for (const MicrokernelTable& ukernels : MicrokernelTables(target)) {
    if (ukernels.lanes > problem.input().dims[1]) continue;
    const LineFilters filters{&ukernels, DirectPacking(problem, ukernels),
                              FloatEpilogueOf(problem.params.Get<Activation>())};
    const double seconds = LineWinograd(filters, nominal, target).Seconds(target);
    if (best && seconds >= least) continue;
    best = filters;
    least = seconds;
  }
  if (!best) return Unsupported("there are too few channels");
  return *best;
}

absl::StatusOr<double> EstimateLineWinograd(const Problem& problem, const Target& target) {
  STROP_ASSIGN_OR_RETURN(const ConvolutionLines lines, ConvolutionLines::Of(problem));
  STROP_RETURN_IF_ERROR(CheckWinogradMayRound(problem));
  STROP_ASSIGN_OR_RETURN(const LineFilters filters,
                         ChooseFilters(problem, lines.axis.kernel, target));
  // A near tie goes to direct convolution, which rounds less.
  constexpr double kMargin = 1.1;
  return kMargin * LineWinograd(filters, lines, target).Seconds(target) +
         MemorySeconds(problem.BytesMoved(), target);
}

absl::StatusOr<CompiledKernel> CompileLineWinograd(const Problem& problem, const Target& target,
                                                   WeightCache& cache) {
  STROP_ASSIGN_OR_RETURN(const ConvolutionLines lines, ConvolutionLines::Of(problem));
  STROP_ASSIGN_OR_RETURN(const LineFilters filters,
                         ChooseFilters(problem, lines.axis.kernel, target));
  const Constant& weights = problem.input(kWeightsInput).constant;
  const Bytes packed = filters.packing.PackConstant(weights, {}, cache);
  PackedParts all;
  all.Add(filters.packing, packed);
  all.OfferFor(weights, {}, cache);
  return CompiledKernel{
      .data = std::make_shared<CompiledLineFilters>(CompiledLineFilters{filters, packed}),
      .packed_inputs = 1 << kWeightsInput,
      .detail = filters.ukernels->name};
}

absl::Status BindLineWinograd(const Problem& problem, Binder& binder) {
  STROP_ASSIGN_OR_RETURN(const ConvolutionLines lines, ConvolutionLines::Of(problem));
  const auto& compiled = binder.compiled<CompiledLineFilters>();
  binder.New<LineWinograd>(compiled.filters, lines, binder.target())
      ->Bind(compiled.weights, binder);
  AddSlopesPhase(problem, binder);
  return absl::OkStatus();
}

}  // namespace

void AddWinograd1dKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kConv,
                     .variant = "winograd_1d",
                     .types = {DataType::kF32},
                     .layouts = {.plain = false, .channels_last = true},
                     .estimate = EstimateLineWinograd,
                     .compile = CompileLineWinograd,
                     .bind = BindLineWinograd,
                     .in_place_input = kResidualInput});
}

}  // namespace strop::simd
