#include "kernels/onednn/compat.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"

namespace strop::onednn {
namespace {

constexpr dnnl::prop_kind kInference = dnnl::prop_kind::forward_inference;

// bf16 instructions sum pairs of inputs, or rows of 32 on AMX. Some kernels fill those up with the
// next pixel's inputs and zero weights, through which a NaN or an infinity would spread.
struct UnsafeKernels {
  bool brgemm = false;
  bool amx = false;

  static UnsafeKernels For(const GemmTensors& tensors, bool has_several_taps) {
#if DNNL_VERSION_MAJOR >= 3
    const memory::data_type type = tensors.source.get_data_type();
#else
    const memory::data_type type = tensors.source.data_type();
#endif
    if (type != memory::data_type::bf16) return {};
    constexpr int64_t kAmxRow = 32;
    const bool is_odd = tensors.depth % 2 != 0;
    return {.brgemm = is_odd, .amx = is_odd || (has_several_taps && tensors.depth % kAmxRow != 0)};
  }

  bool Include(absl::string_view implementation) const {
    return (brgemm && absl::StrContains(implementation, "brg")) ||
           (amx && absl::StrContains(implementation, "amx"));
  }
};

bool HasSeveralTaps(const WindowDims& window) {
  return std::ranges::any_of(window.kernel, [](memory::dim size) { return size > 1; });
}

dnnl::primitive_desc FirstSafe(dnnl::primitive_desc primitive, const UnsafeKernels& unsafe) {
  while (primitive && unsafe.Include(primitive.impl_info_str())) {
    if (!primitive.next_impl()) return {};
  }
  return primitive;
}

// 3.x takes as arguments what 2.6 wants gathered in an operation descriptor.
template <typename Primitive, typename... Arguments>
dnnl::primitive_desc Describe(const dnnl::primitive_attr& attr, const UnsafeKernels& unsafe,
                              const Arguments&... arguments) {
  constexpr bool kAllowEmpty = true;
#if DNNL_VERSION_MAJOR >= 3
  return FirstSafe(typename Primitive::primitive_desc(Engine(), arguments..., attr, kAllowEmpty),
                   unsafe);
#else
  try {
    // The search through the implementations points to it.
    const typename Primitive::desc operation(arguments...);
    return FirstSafe(typename Primitive::primitive_desc(operation, attr, Engine(), kAllowEmpty),
                     unsafe);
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
      attr, UnsafeKernels::For(tensors, HasSeveralTaps(window)), kInference,
      dnnl::algorithm::convolution_direct, tensors.source, tensors.weights, tensors.bias,
      tensors.result, window.strides, window.dilations, window.pads_begin, window.pads_end);
}

dnnl::primitive_desc DescribeDeconvolution(const GemmTensors& tensors, const WindowDims& window,
                                           const dnnl::primitive_attr& attr) {
  return Describe<dnnl::deconvolution_forward>(
      attr, UnsafeKernels::For(tensors, HasSeveralTaps(window)), kInference,
      dnnl::algorithm::deconvolution_direct, tensors.source, tensors.weights, tensors.bias,
      tensors.result, window.strides, window.dilations, window.pads_begin, window.pads_end);
}

dnnl::primitive_desc DescribeMatMul(const GemmTensors& tensors, const dnnl::primitive_attr& attr) {
  return Describe<dnnl::matmul>(attr, UnsafeKernels::For(tensors, false), tensors.source,
                                tensors.weights, tensors.bias, tensors.result);
}

dnnl::primitive_desc DescribePooling(dnnl::algorithm algorithm, const memory::desc& source,
                                     const memory::desc& result, const WindowDims& window,
                                     const dnnl::primitive_attr& attr) {
#if DNNL_VERSION_MAJOR >= 3
  using Pooling = dnnl::pooling_forward;
#else
  using Pooling = dnnl::pooling_v2_forward;
#endif
  return Describe<Pooling>(attr, {}, kInference, algorithm, source, result, window.strides,
                           window.kernel, window.dilations, window.pads_begin, window.pads_end);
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
