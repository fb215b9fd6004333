#include "runtime/diagnosis/port_pairs.h"

#include <algorithm>
#include <cstring>

#include "runtime/diagnosis/instrumented_run.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/support/text.h"

namespace strop {
namespace {

Dims WithoutOnes(DimSpan dims) {
  Dims rest;
  std::ranges::copy_if(dims, std::back_inserter(rest), [](int64_t size) { return size != 1; });
  return rest;
}

// None, then channels to the end, then channels from the end.
std::vector<Dims> ChannelMoves(size_t rank) {
  if (rank < 3) return {Dims()};
  Dims to_end = AllAxes(static_cast<int64_t>(rank));
  std::rotate(to_end.begin() + 1, to_end.begin() + 2, to_end.end());
  return {Dims(), to_end, Inverse(to_end)};
}

Dims Moved(DimSpan dims, const Dims& move) {
  const Dims copy(dims.begin(), dims.end());
  return move.empty() ? copy : Permuted(copy, move);
}

// Calls `visit` with each element's position, scale and zero point.
void ForEachScale(const Quantization& quantization, const Dims& dims,
                  absl::FunctionRef<void(int64_t, double, int32_t)> visit) {
  const bool has_axis = quantization.axis && *quantization.axis < std::ssize(dims);
  const int64_t stride = has_axis ? DenseStrides(dims)[*quantization.axis] : 1;
  const auto at = [&](const auto& list, int64_t i) { return list[i / stride % std::ssize(list)]; };
  for (int64_t i = 0, count = ElementCount(dims); i < count; ++i) {
    visit(i, at(quantization.scales, i), static_cast<int32_t>(at(quantization.zero_points, i)));
  }
}

Tensor StoredValues(const Tensor& real, const Port& port) {
  const DataType type = port.type.element;
  Tensor stored = Tensor::Allocate(type, real.dims());
  const ElementWriter<double> writer(type, stored.mutable_data());
  const ElementReader<double> values = real.Read<double>();
  if (port.type.quantization == nullptr) {
    for (int64_t i = 0; i < real.count(); ++i) writer.Set(i, values[i]);
    return stored;
  }
  ForEachScale(*port.type.quantization, real.dims(), [&](int64_t i, double scale, int32_t zero) {
    writer.Set(i, Saturation::Of(type, zero).Apply(static_cast<float>(values[i] / scale)));
  });
  return stored;
}

absl::StatusOr<Tensor> AsInputFor(const Tensor& given, const Port& from, const Port& to) {
  const std::vector<Dims> moves = ChannelMoves(given.dims().size());
  const auto move = std::ranges::find_if(
      moves, [&](const Dims& each) { return CheckInputDims(to, Moved(given.dims(), each)).ok(); });
  if (move == moves.end()) {
    return Invalid("input ", Quoted(to.name), " is ", Printable(ToString(to.type)),
                   ", and so cannot take the other model's ", Quoted(from.name), ", which is ",
                   ToString(given.dims()));
  }
  const bool is_scaled = from.type.quantization != nullptr && to.type.quantization != nullptr;
  if (given.type() == to.type.element && !is_scaled) return Transposed(given, *move);
  const bool has_real_values = from.type.quantization != nullptr || IsFloat(given.type());
  return StoredValues(Transposed(has_real_values ? RealValues(given, from) : given, *move), to);
}

}  // namespace

std::vector<Dims> WaysToArrange(DimSpan from, DimSpan to) {
  if (ElementCount(from) != ElementCount(to)) return {};
  std::vector<Dims> moves = ChannelMoves(from.size());
  std::erase_if(
      moves, [&](const Dims& move) { return WithoutOnes(Moved(from, move)) != WithoutOnes(to); });
  return moves;
}

Tensor RealValues(const Tensor& stored, const Port& port) {
  Tensor real = Tensor::Allocate(DataType::kF32, stored.dims());
  auto* const numbers = real.mutable_data<float>();
  const ElementReader<double> values = stored.Read<double>();
  const Quantization unscaled{{1}, {0}};
  ForEachScale(port.type.quantization != nullptr ? *port.type.quantization : unscaled,
               stored.dims(), [&](int64_t i, double scale, int32_t zero) {
                 numbers[i] = static_cast<float>((values[i] - zero) * scale);
               });
  return real;
}

absl::Status FeedSameInputs(const ProfiledModel& profiled, Executor& other) {
  const absl::Span<const Port> given =
      profiled.model->definition().signatures[profiled.signature].inputs();
  const absl::Span<const Port> wanted = other.signature().inputs();
  if (given.size() != wanted.size()) {
    return Invalid("it takes ", Counted(std::ssize(wanted), "input"), ", and the other model ",
                   given.size());
  }
  const auto namesake = [&](const Port& port) {
    return static_cast<size_t>(std::ranges::find(given, port.name, &Port::name) - given.begin());
  };
  const bool by_name =
      std::ranges::all_of(wanted, [&](const Port& port) { return namesake(port) < given.size(); });
  const std::vector<Tensor> inputs = profiled.BorrowedInputs();
  for (size_t i = 0; i < wanted.size(); ++i) {
    const size_t source = by_name ? namesake(wanted[i]) : i;
    STROP_ASSIGN_OR_RETURN(const Tensor input,
                           AsInputFor(inputs[source], given[source], wanted[i]));
    STROP_RETURN_IF_ERROR(other.SetInputDims(i, input.dims()));
    STROP_ASSIGN_OR_RETURN(void* buffer, other.InputBuffer(i));
    if (input.count() > 0) std::memcpy(buffer, input.data(), input.bytes().size());
  }
  return absl::OkStatus();
}

}  // namespace strop
