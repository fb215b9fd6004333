// What each kind of step is loaded through. Nothing in a file is trusted: a step declares all the
// memory that its loops will touch, and whatever else they assume.
#pragma once

#include <new>
#include <type_traits>

#include "kernels/core/parallel.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/replay/program.h"

namespace strop::replay {

class Loader final : public Reader {
 public:
  Loader(const Program& program, const Target& target, Carver& memory)
      : Reader(program.step_words), program_(program), target_(target), memory_(memory) {}

  const Target& target() const { return target_; }
  Carver& memory() const { return memory_; }
  const LoadedSteps& loaded() const { return loaded_; }
  // Of the step that is being loaded.
  const char* name() const { return name_; }
  bool lacks_kernel() const { return lacks_kernel_; }

  StepKind StartStep();

  // These give ok(). A step has one output, which comes first. Counts are of elements.
  bool Writes(const Ref& ref, int64_t count, int64_t element_size);
  // It may not overlap the output, unless it is the same memory and `may_be_output`.
  bool Reads(const Ref& ref, int64_t count, int64_t element_size, bool may_be_output = false);
  // The same for the file's own data, which is aligned for any vector.
  bool ReadsData(const Ref& ref, int64_t count, int64_t element_size);
  // A kernel list may have left the microkernel out.
  bool Needs(bool is_linked);

  // Null if the target has none.
  const simd::MicrokernelTable* TableOf(int64_t lanes);
  void NeedsScratch(uint64_t bytes) {
    loaded_.scratch_bytes = std::max(loaded_.scratch_bytes, bytes);
  }

  // `bound` has Run(const Frame&), as LoadedStep::run or without a result.
  template <typename Bound>
  void Keep(const Bound& bound) {
    static_assert(std::is_trivially_destructible_v<Bound>);
    struct Held : LoadedStep {
      Bound bound;
    };
    const auto run = [](const LoadedStep& step, const Frame& frame) {
      const Bound& held = static_cast<const Held&>(step).bound;
      if constexpr (std::is_void_v<decltype(held.Run(frame))>) {
        held.Run(frame);
        return true;
      } else {
        return held.Run(frame);
      }
    };
    if (Held* place = memory_.Take<Held>()) Append(*new (place) Held{{run}, bound});
  }

 private:
  void Append(LoadedStep& step);

  const Program& program_;
  const Target& target_;
  Carver& memory_;
  LoadedSteps loaded_;
  LoadedStep* last_ = nullptr;
  bool lacks_kernel_ = false;

  const char* name_ = "";
  bool flushes_subnormals_ = false;
  Ref output_;
  int64_t output_bytes_ = 0;
};

// How many elements there are from the one at index 0 up to the last, both included.
int64_t Extent(DimSpan dims, DimSpan strides);

// Elements in the input or the output of a window.
int64_t WindowVolume(int64_t batch, const WindowAxes& axes, int64_t WindowAxis::*side,
                     int64_t channels);
// Whether no place that a window reaches, in the padding too, is too far for 32 bits.
bool IsWithinReach(const WindowAxes& axes, int64_t channels);
// Checks a window that was cut as a shape rule would, and its input.
bool CheckLines(Loader& loader, const simd::WindowIndirection& lines, const Ref& input);

void LoadConvolution(Loader& loader);
void LoadDepthwise(Loader& loader);
void LoadWinograd(Loader& loader);
void LoadPool(Loader& loader);
void LoadCopy(Loader& loader);
void LoadGather(Loader& loader);
void LoadBlend(Loader& loader);
void LoadMap(Loader& loader);
void LoadRows(Loader& loader);
void LoadSlices(Loader& loader);

}  // namespace strop::replay
