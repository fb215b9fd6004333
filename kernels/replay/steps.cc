#include "kernels/replay/steps.h"

#include "schema/ops/quantized/quantized.h"

namespace strop::replay {
namespace {

constexpr TypeSet kFloatsOrBytes = kByteTypes | TypeSet{DataType::kF32};

void DescribeZeroPoint(Coder& coder, int32_t& zero_point) {
  // Some are the sum or difference of two.
  constexpr int32_t kMost = 512;
  coder.Int(zero_point, -kMost, kMost);
}

void DescribePart(Coder& coder, simd::Rounding& rounding) {
  constexpr float kMost = 512;
  coder.Bits(rounding.low);
  coder.Bits(rounding.high);
  coder.Require(-kMost <= rounding.low && rounding.low <= rounding.high && rounding.high <= kMost);
  DescribeZeroPoint(coder, rounding.zero_point);
}

void DescribePart(Coder& coder, simd::ByteFormat& format) {
  coder.Int(format.flip, 0, 128);
  DescribeZeroPoint(coder, format.zero);
}

void DescribePart(Coder& coder, simd::ActivationArgs& activation, simd::ActivationKind last) {
  coder.OneOf(activation.kind, last);
  coder.Bits(activation.alpha);
  coder.Bits(activation.beta);
  coder.Int(activation.period, 0, kLargestWord);
}

void DescribePart(Coder& coder, simd::IntegerEpilogue& integers) {
  using Kind = simd::IntegerEpilogue::Kind;
  coder.OneOf(integers.kind, Kind::kScaledSum);
  DescribePart(coder, integers.output);
  coder.Bits(integers.narrowing.shift);
  coder.Int(integers.narrowing.steps, 0, 2 * simd::Narrowing::kUnsigned - 1);
  simd::Packing& packing = integers.packing;
  for (uint32_t* bits : {&packing.minus_low, &packing.range, &packing.least}) coder.Bits(*bits);
  coder.Flag(packing.may_overflow);
  coder.Bits(packing.high);
  if (integers.kind < Kind::kRoundedSum) return;
  for (float& multiplier : integers.sum_multipliers) coder.Bits(multiplier);
  DescribePart(coder, integers.residual);
  DescribePart(coder, integers.sum_output);
}

// Only a phase of a transposed convolution may have no taps, and negative padding.
void DescribePart(Coder& coder, WindowAxes& axes, bool may_be_phase) {
  for (WindowAxis& axis : axes) {
    for (int64_t* size : {&axis.input, &axis.output, &axis.stride, &axis.dilation}) {
      coder.Size(*size);
    }
    coder.Int(axis.kernel, may_be_phase ? 0 : 1, kLargestWord);
    for (int64_t* pad : {&axis.pad_begin, &axis.pad_end}) {
      coder.Int(*pad, may_be_phase ? -kLargestWord : 0, kLargestWord);
    }
  }
}

void DescribePart(Coder& coder, simd::WindowIndirection& lines) {
  coder.Size(lines.batch);
  coder.Size(lines.channels);
  DescribePart(coder, lines.axes, /*may_be_phase=*/false);
}

void DescribePart(Coder& coder, MiddleAxis& shape) {
  for (int64_t* size : {&shape.outer, &shape.size, &shape.inner}) coder.Size(*size);
}

void DescribeRefs(Coder& coder, std::initializer_list<Ref*> refs) {
  for (Ref* ref : refs) ref->Describe(coder);
}

}  // namespace

int64_t Product(DimSpan factors) {
  constexpr int64_t kMost = int64_t{1} << 48;
  int64_t product = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product) || product > kMost) product = kMost;
  }
  return product;
}

void Ref::Describe(Coder& coder) {
  coder.Int(space, -1, kLargestWord);
  if (space >= 0) coder.Count(offset);
}

void Header::Describe(Coder& coder) {
  for (int64_t* count : {&version, &arena_bytes, &input_count, &output_count, &step_count}) {
    coder.Count(*count);
  }
  coder.Int(visible_inputs, 0, input_count);
  coder.Int(visible_outputs, 0, output_count);
  coder.Flag(gains_from_threads);
}

void Port::Describe(Coder& coder) {
  coder.Type(type);
  coder.Length(dims);
  for (int64_t& size : dims) coder.Count(size);
  place.Describe(coder);
  coder.Int(next_value, -1, kLargestWord);
  coder.Require(byte_size() <= std::min(kLargestWord, kMaxTensorBytes));
}

int64_t Port::byte_size() const { return Product(dims) * static_cast<int64_t>(SizeOf(type)); }

void StepHeader::Describe(Coder& coder) {
  coder.OneOf(kind, StepKind::kSlices);
  coder.Flag(flushes_subnormals);
  name.Describe(coder);
}

void Layer::Describe(Coder& coder) {
  coder.Size(lanes);
  coder.Type(input_type, kFloatsOrBytes);
  DescribeRefs(coder, {&input, &weights, &output, &bias, &multipliers, &slopes, &residual});
  if (is_float()) {
    coder.Bits(floats.low);
    coder.Bits(floats.high);
    return DescribePart(coder, floats.activation, simd::ActivationKind::kPRelu);
  }
  DescribeZeroPoint(coder, input_zero_point);
  DescribePart(coder, integers);
  const bool accumulates = integers.kind == simd::IntegerEpilogue::Kind::kAccumulator;
  coder.Type(output_type, accumulates ? TypeSet{DataType::kI32} : kByteTypes);
}

void ConvolutionStep::Describe(Coder& coder) {
  layer.Describe(coder);
  for (int64_t* size : {&shape.batch, &shape.groups, &shape.group_in, &shape.group_out}) {
    coder.Size(*size);
  }
  DescribePart(coder, shape.axes, /*may_be_phase=*/true);
  coder.Count(shape.output_start);
  coder.Count(shape.output_image_step);
  for (int64_t& step : shape.output_steps) coder.Count(step);
  coder.Int(options.max_nr_vectors, 0, 3);
  if (layer.is_float()) {
    coder.Flag(shape.plain_input);
    return coder.Flag(options.small_n);
  }
  coder.Int(options.gemm_type, static_cast<int>(simd::GemmType::kInt16),
            static_cast<int>(simd::GemmType::kInt8));
  coder.Flag(options.gemm_type == simd::GemmType::kInt8 ? options.keeps_zero_points
                                                        : options.widens_weights);
}

void DepthwiseStep::Describe(Coder& coder) {
  layer.Describe(coder);
  DescribePart(coder, lines);
  coder.Flag(slides);
  if (layer.is_float()) return;
  coder.Int(type, static_cast<int>(simd::DepthwiseType::kInt8InPairs), simd::kDepthwiseTypes - 1);
}

void WinogradStep::Describe(Coder& coder) {
  layer.Describe(coder);
  DescribePart(coder, lines);
  coder.Size(columns);
  coder.Size(tile);
  filters.Describe(coder);
}

void PoolStep::Describe(Coder& coder) {
  DescribeRefs(coder, {&input, &output});
  DescribePart(coder, loop.lines);
  coder.Type(loop.type, kFloatsOrBytes);
  for (bool* flag : {&loop.takes_maximum, &loop.divides, &loop.counts_padding}) coder.Flag(*flag);
  DescribePart(coder, loop.average.input);
  coder.Bits(loop.average.multiplier);
  DescribePart(coder, loop.average.output);
}

void CopyStep::Describe(Coder& coder) {
  DescribeRefs(coder, {&source, &target});
  coder.Int(element_size, 1, sizeof(int64_t));
  coder.Length(dims);
  source_strides.resize(dims.size());
  target_strides.resize(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    coder.Size(dims[axis]);
    coder.Signed(source_strides[axis]);
    coder.Count(target_strides[axis]);
  }
}

void GatherStep::Describe(Coder& coder) {
  DescribeRefs(coder, {&input, &indices, &output});
  DescribePart(coder, shape);
  coder.Size(count);
  coder.Type(index_type, {DataType::kI32, DataType::kI64});
}

void BlendStep::Describe(Coder& coder) {
  DescribeRefs(coder, {&input, &taps, &output});
  DescribePart(coder, shape);
  coder.Size(count);
}

void MapStep::Describe(Coder& coder) {
  coder.OneOf(function, Function::kLookUp);
  coder.Length(dims, 1);
  for (int64_t& size : dims) coder.Size(size);
  output.Describe(coder);
  for (Input& input : inputs) {
    input.place.Describe(coder);
    input.strides.resize(dims.size());
    for (int64_t& stride : input.strides) coder.Count(stride);
    DescribePart(coder, input.format);
  }
  if (function == Function::kArithmetic) return coder.OneOf(arithmetic, simd::Arithmetic::kExp);
  if (function == Function::kTranscendental) {
    return coder.OneOf(transcendental, simd::Transcendental::kPow);
  }
  if (function == Function::kActivate) {
    return DescribePart(coder, activation, simd::ActivationKind::kGeluTanh);
  }
  for (float& multiplier : multipliers) coder.Bits(multiplier);
  DescribePart(coder, rounding);
}

void RowsStep::Describe(Coder& coder) {
  coder.OneOf(function, Function::kRmsNorm);
  DescribeRefs(coder, {&input, &output, &lists.front(), &lists.back()});
  coder.Size(rows);
  coder.Size(length);
  for (int64_t& step : list_steps) coder.Int(step, 0, 1);
  coder.Bits(number);
  coder.Flag(is_signed);
  DescribePart(coder, rounding);
}

void SlicesStep::Describe(Coder& coder) {
  coder.OneOf(function, Function::kFindExtreme);
  DescribeRefs(coder, {&input, &output});
  DescribePart(coder, shape);
  coder.OneOf(reduce, simd::ReduceKind::kLogSumExp);
  coder.OneOf(ending, simd::Reduction::Ending::kLog);
  coder.Bits(terms);
  coder.OneOf(rescaling, simd::Rescaling::kUnitLength);
  coder.Flag(largest);
  coder.Flag(last);
}

}  // namespace strop::replay
