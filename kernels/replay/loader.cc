#include "kernels/replay/loader.h"

#include <cstring>

namespace strop::replay {

bool Program::Contains(const Ref& ref, int64_t bytes, int64_t alignment) const {
  return ref && ref.space < std::ssize(spaces) && ref.offset >= 0 && ref.offset % alignment == 0 &&
         bytes <= spaces[ref.space].size - ref.offset;
}

StepKind Loader::StartStep() {
  StepHeader header;
  header.Describe(*this);
  flushes_subnormals_ = header.flushes_subnormals;
  output_ = {};
  name_ = "a step";
  if (!Require(program_.Contains(header.name, 1, 1))) return header.kind;
  const auto& [data, size] = program_.spaces[header.name.space];
  constexpr int64_t kLongestName = 1024;
  if (Require(data != nullptr &&
              std::memchr(data + header.name.offset, 0,
                          std::min(size - header.name.offset, kLongestName)) != nullptr)) {
    name_ = reinterpret_cast<const char*>(data + header.name.offset);
  }
  return header.kind;
}

bool Loader::Writes(const Ref& ref, int64_t count, int64_t element_size) {
  output_ = ref;
  output_bytes_ = Product({count, element_size});
  return Require(ref.space == Ref::kArena && program_.Contains(ref, output_bytes_, element_size));
}

bool Loader::Reads(const Ref& ref, int64_t count, int64_t element_size, bool may_be_output) {
  const int64_t bytes = Product({count, element_size});
  const bool is_apart = ref.space != output_.space || ref.offset + bytes <= output_.offset ||
                        output_.offset + output_bytes_ <= ref.offset;
  return Require(program_.Contains(ref, bytes, element_size) &&
                 (is_apart || (may_be_output && ref == output_ && bytes == output_bytes_)));
}

bool Loader::ReadsData(const Ref& ref, int64_t count, int64_t element_size) {
  return Reads(ref, count, element_size) &&
         Require(program_.spaces[ref.space].data != nullptr &&
                 ref.offset % static_cast<int64_t>(kAlignment) == 0);
}

bool Loader::Needs(bool is_linked) {
  // A CPU that is only described has no code.
  if (!ok() || is_linked || !target_.is_host) return ok();
  lacks_kernel_ = true;
  return Require(false);
}

const simd::MicrokernelTable* Loader::TableOf(int64_t lanes) {
  const absl::Span<const simd::MicrokernelTable> tables = simd::MicrokernelTables(target_);
  const auto* table = std::ranges::find(tables, lanes, &simd::MicrokernelTable::lanes);
  return Require(table != tables.end()) ? table : nullptr;
}

void Loader::Append(LoadedStep& step) {
  step.name = name_;
  step.flushes_subnormals = flushes_subnormals_;
  (last_ != nullptr ? last_->next : loaded_.first) = &step;
  last_ = &step;
}

int64_t Extent(DimSpan dims, DimSpan strides) {
  int64_t extent = 1;
  for (size_t i = 0; i < dims.size(); ++i) extent += Product({dims[i] - 1, std::abs(strides[i])});
  return extent;
}

int64_t WindowVolume(int64_t batch, const WindowAxes& axes, int64_t WindowAxis::*side,
                     int64_t channels) {
  return Product({batch, axes[0].*side, axes[1].*side, axes[2].*side, channels});
}

bool IsWithinReach(const WindowAxes& axes, int64_t channels) {
  return std::ranges::all_of(axes, [&](const WindowAxis& axis) {
    const int64_t reach = Product({axis.output, axis.stride}) +
                          Product({axis.kernel + 1, axis.dilation}) + std::abs(axis.pad_begin) +
                          std::abs(axis.pad_end);
    return Product({reach, channels, sizeof(float)}) <= kLargestWord;
  });
}

bool CheckLines(Loader& loader, const simd::WindowIndirection& lines, const Ref& input) {
  // Rounding the output's size up lets the last window reach past the padding.
  const auto fits = [](const WindowAxis& axis) {
    return axis.Tap(axis.output - 1, axis.kernel - 1) < axis.input + axis.pad_end + axis.stride - 1;
  };
  return loader.Require(IsWithinReach(lines.axes, lines.channels) &&
                        std::ranges::all_of(lines.axes, fits) &&
                        lines.axes[0].kernel * lines.axes[1].kernel <= simd::kMostWindowRows) &&
         loader.Reads(input,
                      WindowVolume(lines.batch, lines.axes, &WindowAxis::input, lines.channels),
                      lines.element_bytes);
}

}  // namespace strop::replay
