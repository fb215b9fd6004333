// Everything that differs between oneDNN 2.6 and 3.x. Each description is empty, and tests false,
// if oneDNN has no implementation.
#pragma once

#include <dnnl.hpp>

#include <string>

namespace strop::onednn {

using dnnl::memory;

const dnnl::engine& Engine();

// Dilations count from 0, as oneDNN's do.
struct WindowDims {
  memory::dims kernel, strides, dilations, pads_begin, pads_end;
};

// An empty `bias` means none.
struct GemmTensors {
  memory::desc source, weights, bias, result;
  // For a convolution, the length of the contiguous dot product at each tap: a group's channels.
  int64_t depth = 0;
};

dnnl::primitive_desc DescribeConvolution(const GemmTensors& tensors, const WindowDims& window,
                                         const dnnl::primitive_attr& attr);
dnnl::primitive_desc DescribeDeconvolution(const GemmTensors& tensors, const WindowDims& window,
                                           const dnnl::primitive_attr& attr);
dnnl::primitive_desc DescribeMatMul(const GemmTensors& tensors, const dnnl::primitive_attr& attr);
dnnl::primitive_desc DescribePooling(dnnl::algorithm algorithm, const memory::desc& source,
                                     const memory::desc& result, const WindowDims& window,
                                     const dnnl::primitive_attr& attr);

// Equal for two descriptions only if the bytes that they describe are laid out alike.
std::string FormatKey(const memory::desc& desc);

}  // namespace strop::onednn
