// Convolution as an implicit GEMM: the microkernel reads each output pixel's window straight from
// the input, a tap at a time, so there is no im2col buffer. microkernels/gemm.h defines the terms.
//
// The output is cut into blocks that fit in the cache. If a block reads padding, or its input has
// the wrong type or layout, that part of the input is first staged: copied to scratch memory,
// padded and converted.
#pragma once

#include "kernels/core/binder.h"
#include "kernels/simd/convolution_shape.h"

namespace strop::simd {

struct DirectOptions {
  const MicrokernelTable* ukernels = nullptr;
  GemmType gemm_type = GemmType::kF32;
  DataType input_type = DataType::kF32;
  DataType output_type = DataType::kF32;
  // A limit on NR, in vectors; 0 for none.
  int max_nr_vectors = 0;
  // For the tuner: reverses the usual choice between splitting the work among threads by pixels (M)
  // and by panels (N).
  bool splits_other_way = false;
  // Uses MicrokernelTable::gemm_small_n where the shape allows it.
  bool small_n = false;
  // As in WeightPacking.
  bool keeps_zero_points = false;
  // Uses MicrokernelTable::gemm_widening in place of gemm_int16.
  bool widens_weights = false;
  // Arm's microkernels differ in what they take, such as several panels for a single row.
  bool is_arm = false;
  // As in CoreRates.
  int64_t working_bytes = 0;
};

class DirectConvolution {
 public:
  struct Operands {
    const char* input = nullptr;
    const std::byte* packed_weights = nullptr;
    int32_t input_zero_point = 0;
    // Its bias is from PadBias, unless TakesBiasAsItIs.
    Epilogue epilogue;
    // stage_bytes() for each worker.
    std::byte* stages = nullptr;
  };

  // Chooses the blocking. It is cheap enough for estimates.
  DirectConvolution(const ConvolutionShape& shape, const DirectOptions& options, int threads);

  const WeightPacking& packing() const { return packing_; }
  // Declines a window so wide that one staged block would take an absurd amount of memory.
  absl::Status Check() const;
  // A build from a kernel list may lack it. Requires Prepare.
  bool has_microkernel() const { return microkernel_ != nullptr; }
  // The estimated time on one core, without the memory traffic of the operands.
  double Seconds(const Target& target) const;

  // In elements, which are floats or int32.
  int64_t padded_bias_count() const { return shape_.groups * packing_.panels.padded; }
  bool TakesBiasAsItIs() const {
    return packing_.panels.padded == packing_.panels.columns &&
           (options_.gemm_type == GemmType::kF32 || options_.gemm_type == GemmType::kInt16);
  }
  // Pads the bias, which may be null, to whole vectors. It widens one of 16 bits, and corrects one
  // of integers for the input's zero point.
  void PadBias(const void* bias, const Operands& operands, uint32_t* padded) const;

  // It requires Check, and what follows requires it.
  void Prepare();
  uint64_t stage_bytes() const { return stage_size_; }
  // Running needs the lists of segments and chunks, in memory that the caller keeps.
  size_t list_bytes() const {
    return segments_.size() * sizeof(int64_t) + chunks_.size() * sizeof(Chunk);
  }
  void WriteLists(void* memory);
  void Bind(Binder& binder) {
    Prepare();
    WriteLists(binder.NewArray<std::byte>(list_bytes()).data());
  }
  int64_t tasks() const { return splits_ * block_count_; }
  int64_t task_cost() const;
  void Run(const Operands& operands, Region region) const;

 private:
  // A range of k (the KC blocking of a GEMM), short enough that its part of a panel stays in the L2
  // cache.
  struct Chunk {
    int64_t first_segment;
    int64_t segment_count;
    int64_t first_k_group;
    int64_t k_groups;
  };

  // A rectangle of output pixels in one plane of one image.
  struct Block {
    int64_t image, z, y, x, height, width;
  };

  int64_t input_k_group_bytes() const {
    return packing_.k_group_bytes * (options_.widens_weights ? 2 : 1);
  }
  bool is_small_n() const { return packing_.k_groups_at_once > 1; }
  // Together these fit in the L2 cache: a block's input, the weights in use, and the weights being
  // prefetched.
  int64_t block_bytes() const { return options_.working_bytes / 2; }
  int64_t chunk_bytes() const { return options_.working_bytes / 4; }
  void ChooseBlocks(int threads);
  int64_t segments_across() const {
    return packing_.segment_length == shape_.group_in ? shape_.axes[2].kernel : 1;
  }
  Chunk LargestChunk() const;
  Block BlockAt(int64_t index) const;
  void Stage(const Block& block, const Operands& operands, char* stage) const;
  void StageRun(const char* input, int64_t pixels, int32_t zero_point, char* stage) const;
  void RunBlock(const Block& block, const Operands& operands, char* stage, int64_t first_panel,
                int64_t end_panel) const;
  void SumRows(GemmBlock gemm, const char* ones, char* row_sums) const;
  void MultiplyInChunks(GemmBlock gemm, int64_t k_group_bytes, const char* weights_end) const;

  ConvolutionShape shape_;
  DirectOptions options_;
  WeightPacking packing_;
  // 0 or ±128: what staging adds to each input to give it the signedness that the int8 GEMM takes.
  int32_t byte_shift_ = 0;
  bool stages_ = false;
  bool stages_whole_input_ = false;
  // Of one block. A double, since an absurd window could overflow an integer.
  double staged_bytes_ = 0;

  int64_t block_height_ = 1;
  int64_t block_width_ = 1;
  int64_t block_count_ = 1;
  // The number of tasks per block. Each takes a range of the panels of all groups.
  int64_t splits_ = 1;
  // The order of tasks. Consecutive ones tend to run on one thread, and share their panels if this
  // is set, or else their block.
  bool shares_panels_ = false;
  bool joins_panels_ = false;
  // Whether whole panels go to MicrokernelTable::gemv_f32.
  bool is_gemv_ = false;
  // Steps in bytes along depth, height and width: of the staged block if there is one, and else of
  // the input.
  std::array<int64_t, Window::kAxes> source_steps_{};
  void (*microkernel_)(const GemmBlock& block) = nullptr;
  int64_t input_size_;
  int64_t output_size_;
  int64_t k_groups_;
  int64_t segment_k_groups_;
  // How far a segment's last k-group reaches past its end.
  int64_t spare_bytes_;
  // For each worker: the staged block, and then the sums of its rows.
  uint64_t stage_size_ = 0;
  uint64_t row_sums_offset_ = 0;
  absl::Span<int64_t> segments_;
  // Empty if k is not split.
  absl::Span<Chunk> chunks_;
};

}  // namespace strop::simd
