// The elementwise step.
#include <array>

#include "kernels/replay/loader.h"

namespace strop::replay {
namespace {

using Function = MapStep::Function;

// A task is this much of a row.
constexpr int64_t kMapPiece = 4096;
constexpr int64_t kLookUpEntries = 256;

struct MapForm {
  // In bytes. The second input's is 0 if there is none.
  std::array<uint8_t, 2> input_sizes;
  uint8_t output_size;
  // Whether the first input may be one value along a row.
  bool broadcasts_first;
};

// By Function.
constexpr std::array<MapForm, 10> kMapForms = {{{{4, 4}, 4, true},
                                                {{4, 4}, 4, true},
                                                {{4, 0}, 4, false},
                                                {{1, 0}, 4, false},
                                                {{4, 4}, 1, false},
                                                {{1, 4}, 4, false},
                                                {{4, 4}, 4, false},
                                                {{1, 1}, 1, true},
                                                {{1, 1}, 1, true},
                                                {{1, 0}, 1, false}}};

struct BoundMap {
  void Run(const Frame& frame) const {
    const int64_t length = step.dims.back();
    const int64_t pieces = CeilDivide(length, kMapPiece);
    const int64_t rows = ElementCount(step.dims) / length;
    ParallelFor(rows * pieces, 16 + std::min(length, kMapPiece), [&](Region region) {
      for (int64_t task = region.begin; task < region.end; ++task) {
        const int64_t first = task % pieces * kMapPiece;
        RunPiece(frame, task / pieces, first, std::min(kMapPiece, length - first));
      }
    });
  }

  const std::byte* InputAt(const Frame& frame, size_t index, int64_t row, int64_t column) const {
    const auto& [place, strides, format] = step.inputs[index];
    int64_t offset = column * strides.back();
    for (size_t axis = step.dims.size() - 1; row > 0; row /= step.dims[axis]) {
      --axis;
      offset += row % step.dims[axis] * strides[axis];
    }
    return frame.At(place + offset * form.input_sizes[index]);
  }

  void RunPiece(const Frame& frame, int64_t row, int64_t first, int64_t count) const {
    const std::byte* a = InputAt(frame, 0, row, first);
    const std::byte* b = InputAt(frame, 1, row, first);
    const auto floats = [&](const std::byte* data, size_t index) {
      return simd::FloatRun{reinterpret_cast<const float*>(data),
                            step.inputs[index].strides.back()};
    };
    const auto bytes = [&](const std::byte* data, size_t index) {
      const MapStep::Input& input = step.inputs[index];
      return simd::ByteRun{reinterpret_cast<const uint8_t*>(data), input.strides.back(),
                           input.format};
    };
    const Ref output = step.output + (row * step.dims.back() + first) * form.output_size;
    auto* y = frame.At<float>(output);
    auto* y_bytes = frame.At<uint8_t>(output);
    switch (step.function) {
      case Function::kArithmetic:
        return ukernels->arithmetic(step.arithmetic, floats(a, 0), floats(b, 1), y, count);
      case Function::kTranscendental:
        return ukernels->transcendental(step.transcendental, floats(a, 0), floats(b, 1), y, count);
      case Function::kActivate:
        return ukernels->activate(step.activation, floats(a, 0).data, y, count);
      case Function::kBytesToFloats:
        return BytesToFloats(bytes(a, 0), y, count);
      case Function::kQuantize:
        return ukernels->quantize(floats(a, 0).data, *floats(b, 1).data, step.rounding, y_bytes,
                                  count);
      case Function::kDequantizeBytes:
        return ukernels->dequantize_bytes(bytes(a, 0), floats(b, 1), y, count);
      case Function::kDequantizeInt32:
        return ukernels->dequantize_int32(reinterpret_cast<const int32_t*>(a), floats(b, 1), y,
                                          count);
      case Function::kAddBytes:
      case Function::kMultiplyBytes:
        return (step.function == Function::kAddBytes ? ukernels->add_bytes
                                                     : ukernels->multiply_bytes)(
            bytes(a, 0), bytes(b, 1), step.multipliers.data(), step.rounding, y_bytes, count);
      case Function::kLookUp:
        return ukernels->look_up_bytes(bytes(b, 1).data, bytes(a, 0).data, y_bytes, count);
    }
  }

  // A kernel list for a Cast has no microkernel on Arm.
  static void BytesToFloats(simd::ByteRun x, float* y, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      y[i] = static_cast<float>((x.data[i] ^ x.format.flip) - x.format.zero);
    }
  }

  MapStep step;
  MapForm form;
  const simd::MicrokernelTable* ukernels;
};

bool HasMicrokernel(const simd::MicrokernelTable& ukernels, Function function) {
  if (function == Function::kArithmetic) return ukernels.arithmetic != nullptr;
  if (function == Function::kTranscendental) return ukernels.transcendental != nullptr;
  if (function == Function::kActivate) return ukernels.activate != nullptr;
  // Those for bytes are linked together.
  return function == Function::kBytesToFloats || ukernels.quantize != nullptr;
}

}  // namespace

void LoadMap(Loader& loader) {
  MapStep step;
  step.Describe(loader);
  const MapForm& form = kMapForms[static_cast<size_t>(step.function)];
  loader.Writes(step.output, Product(step.dims), form.output_size);
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const auto& [place, strides, format] = step.inputs[i];
    const int64_t size = form.input_sizes[i];
    loader.Require(strides.back() <= 1);
    if (size > 0) loader.Reads(place, Extent(step.dims, strides), size, size == form.output_size);
  }
  const auto& [a, b] = step.inputs;
  if (step.function == Function::kLookUp) {
    loader.ReadsData(b.place, kLookUpEntries, 1);
  } else {
    loader.Require(form.input_sizes[1] > 0 || !b.place);
  }
  loader.Require(form.broadcasts_first || a.strides.back() == 1);
  const simd::MicrokernelTable& ukernels = simd::WidestMicrokernels(loader.target());
  if (loader.Needs(HasMicrokernel(ukernels, step.function))) {
    loader.Keep(BoundMap{step, form, &ukernels});
  }
}

}  // namespace strop::replay
