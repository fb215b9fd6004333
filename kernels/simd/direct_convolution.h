// Convolution as a matrix product whose rows are read where they lie, a tap at a time.
//
// The output is cut into blocks that fit in the cache. If a block needs padding, or its numbers in
// another form, its part of the input is first staged in scratch memory.
#pragma once

#include "kernels/simd/convolution_shape.h"

namespace strop::simd {

struct DirectOptions {
  const MicrokernelTable* ukernels = nullptr;
  GemmType gemm_type = GemmType::kF32;
  DataType input_type = DataType::kF32;
  DataType output_type = DataType::kF32;
  // As for Panels.
  int max_nr_vectors = 0;
  // Threads share out the panels where they would have shared out the pixels, and the reverse.
  bool splits_other_way = false;
  // Uses MicrokernelTable::gemm_small_n where the shape allows it.
  bool small_n = false;
};

class DirectConvolution {
 public:
  struct Operands {
    const char* input = nullptr;
    const std::byte* packed_weights = nullptr;
    // Float or int32; may be null.
    const void* bias = nullptr;
    // The bias is a result of FixedBias.
    bool bias_is_fixed = false;
    int32_t input_zero_point = 0;
    Epilogue epilogue;
    std::byte* scratch = nullptr;
  };

  // For the current ThreadCount().
  DirectConvolution(const ConvolutionShape& shape, const DirectOptions& options);

  const WeightPacking& packing() const { return packing_; }
  // As a double, since an absurd window can make it overflow.
  double staged_bytes() const { return staged_bytes_; }
  uint64_t scratch_bytes() const { return bias_bytes() + threads_ * stage_size_; }
  // On one core, without the memory traffic of the operands.
  double Seconds() const;

  // Call it once before Run, unless staged_bytes() is unreasonable.
  void Prepare();
  // What Run otherwise works out each time from the bias and the input's zero point.
  std::vector<uint32_t> FixedBias(const Operands& operands) const;
  void Run(const Operands& operands) const;

 private:
  // Part of the row, short enough that a panel's weights for it stay in the cache.
  struct Chunk {
    int64_t first_segment;
    int64_t segment_count;
    int64_t first_k_group;
    int64_t k_groups;
  };

  struct Block {
    int64_t image, z, y, x, height, width;
  };

  bool is_small_n() const { return packing_.k_groups_at_once > 1; }
  void ChooseBlocks();
  uint64_t bias_bytes() const { return AlignUp(4 * shape_.groups * packing_.panels.padded); }
  const void* PaddedBias(const Operands& operands) const;
  Block BlockAt(int64_t index) const;
  void Stage(const Block& block, const Operands& operands, char* stage) const;
  void StageRun(const char* input, int64_t pixels, int32_t zero_point, char* stage) const;
  void RunBlock(const Block& block, const Operands& operands, Epilogue epilogue, char* stage,
                int64_t first_panel, int64_t end_panel) const;
  void Multiply(GemmBlock& gemm, int64_t k_group_bytes, const char* weights_end) const;

  ConvolutionShape shape_;
  DirectOptions options_;
  WeightPacking packing_;
  int threads_;
  // What is added to each byte to give it the signedness that the loop wants.
  int32_t byte_shift_ = 0;
  bool stages_ = false;
  bool stages_whole_input_ = false;
  double staged_bytes_ = 0;

  int64_t block_height_ = 1;
  int64_t block_width_ = 1;
  int64_t block_count_ = 1;
  // How many parts the panels of all groups are cut into, for threads.
  int64_t splits_ = 1;
  // Neighbouring tasks, which go to one thread, have the same panels, or else the same block.
  bool shares_panels_ = false;
  // In bytes, along depth, height and width of the staged block, or else of the input.
  std::array<int64_t, Window::kAxes> source_steps_{};
  void (*microkernel_)(const GemmBlock& block) = nullptr;
  int64_t input_size_;
  int64_t output_size_;
  int64_t k_groups_;
  int64_t segment_k_groups_;
  uint64_t stage_size_ = 0;
  std::vector<int64_t> segments_;
  // Empty if the whole row is one.
  std::vector<Chunk> chunks_;
};

}  // namespace strop::simd
