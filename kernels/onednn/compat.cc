#include "kernels/onednn/compat.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace strop::onednn {
namespace {

constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;

// AMX sums rows of 32 bf16 inputs. A convolution fills a short row up with the next pixel's inputs
// and zero weights, through which a NaN or an infinity would spread.
bool AmxIsSafe(const GemmTensors& tensors, const WindowDims& window) {
#if DNNL_VERSION_MAJOR >= 3
  const memory::data_type type = tensors.source.get_data_type();
#else
  const memory::data_type type = tensors.source.data_type();
#endif
  constexpr int64_t kAmxRow = 32;
  return type != memory::data_type::bf16 || tensors.depth % kAmxRow == 0 ||
         std::ranges::all_of(window.kernel, [](memory::dim size) { return size == 1; });
}

dnnl::primitive_desc FirstAllowed(dnnl::primitive_desc primitive, bool allows_amx) {
  while (primitive && !allows_amx && absl::StrContains(primitive.impl_info_str(), "amx")) {
    if (!primitive.next_impl()) return {};
  }
  return primitive;
}

// 3.x takes as arguments what 2.6 wants gathered in an operation descriptor.
template <typename Primitive, typename... Arguments>
dnnl::primitive_desc Describe(const dnnl::primitive_attr& attr, bool allows_amx,
                              const Arguments&... arguments) {
  constexpr bool kAllowEmpty = true;
#if DNNL_VERSION_MAJOR >= 3
  return FirstAllowed(typename Primitive::primitive_desc(Engine(), arguments..., attr, kAllowEmpty),
                      allows_amx);
#else
  try {
    // The search through the implementations points to it.
    const typename Primitive::desc operation(arguments...);
    return FirstAllowed(typename Primitive::primitive_desc(operation, attr, Engine(), kAllowEmpty),
                        allows_amx);
  } catch (const dnnl::error&) {
    return {};  // The descriptor has no allow_empty of its own.
  }
#endif
}

}  // namespace

const dnnl::engine& Engine() {
  static const dnnl::engine& engine = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::primitive_desc DescribeConvolution(const GemmTensors& tensors, const WindowDims& window,
                                         const dnnl::primitive_attr& attr) {
  return Describe<dnnl::convolution_forward>(
      attr, AmxIsSafe(tensors, window), kInference, dnnl::algorithm::convolution_direct,
      tensors.source, tensors.weights, tensors.bias, tensors.result, window.strides,
      window.dilations, window.pads_begin, window.pads_end);
}

dnnl::primitive_desc DescribeDeconvolution(const GemmTensors& tensors, const WindowDims& window,
                                           const dnnl::primitive_attr& attr) {
  return Describe<dnnl::deconvolution_forward>(
      attr, AmxIsSafe(tensors, window), kInference, dnnl::algorithm::deconvolution_direct,
      tensors.source, tensors.weights, tensors.bias, tensors.result, window.strides,
      window.dilations, window.pads_begin, window.pads_end);
}

dnnl::primitive_desc DescribeMatMul(const GemmTensors& tensors, const dnnl::primitive_attr& attr) {
  return Describe<dnnl::matmul>(attr, /*allows_amx=*/true, tensors.source, tensors.weights,
                                tensors.bias, tensors.result);
}

dnnl::primitive_desc DescribePooling(dnnl::algorithm algorithm, const memory::desc& source,
                                     const memory::desc& result, const WindowDims& window,
                                     const dnnl::primitive_attr& attr) {
#if DNNL_VERSION_MAJOR >= 3
  using Pooling = dnnl::pooling_forward;
#else
  using Pooling = dnnl::pooling_v2_forward;
#endif
  return Describe<Pooling>(attr, /*allows_amx=*/true, kInference, algorithm, source, result,
                           window.strides, window.kernel, window.dilations, window.pads_begin,
                           window.pads_end);
}

std::string FormatKey(const memory::desc& desc) {
  const auto join = [](const auto& list) { return absl::StrJoin(list, ","); };
#if DNNL_VERSION_MAJOR >= 3
  return absl::StrCat("onednn ", desc.get_size(), " ", static_cast<int>(desc.get_data_type()), " ",
                      join(desc.get_dims()), " ", join(desc.get_padded_dims()), " ",
                      join(desc.get_strides()), " ", join(desc.get_inner_blks()), " ",
                      join(desc.get_inner_idxs()));
#else
  const dnnl_memory_desc_t& data = desc.data;
  const dnnl_blocking_desc_t& blocking = data.format_desc.blocking;
  const auto first = [&](const dnnl_dims_t& list, int count) {
    return join(absl::MakeConstSpan(list, count));
  };
  return absl::StrCat("onednn ", desc.get_size(), " ", static_cast<int>(data.data_type), " ",
                      first(data.dims, data.ndims), " ", first(data.padded_dims, data.ndims), " ",
                      first(blocking.strides, data.ndims), " ",
                      first(blocking.inner_blks, blocking.inner_nblks), " ",
                      first(blocking.inner_idxs, blocking.inner_nblks));
#endif
}

}  // namespace strop::onednn
