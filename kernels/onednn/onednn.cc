#include "kernels/onednn/onednn.h"

#include "kernels/onednn/primitive.h"

namespace strop {

void AddOneDnnKernels(KernelList& kernels) {
  if (HasIncompleteAvx2()) LimitOneDnnIsa(feature::kSse4);
  onednn::AddConvolutionKernels(kernels);
  onednn::AddMatrixKernels(kernels);
  onednn::AddQuantizedKernels(kernels);
  onednn::AddPoolingKernels(kernels);
}

bool LimitOneDnnIsa([[maybe_unused]] Features allowed) {
#if defined(__x86_64__)
  // oneDNN checks only for AVX2 before it uses the features that usually come with it.
  if (HasIncompleteAvx2()) {
    static const bool kIsLimited =
        dnnl::set_max_cpu_isa(dnnl::cpu_isa::sse41) == dnnl::status::success;
    return kIsLimited;
  }
  const auto allows = [&](Features wanted) { return (allowed & wanted) == wanted; };
  // oneDNN's least is SSE4.1, and 0 lifts the limit in every version.
  const dnnl::cpu_isa limit = allows(feature::kOfX86)        ? dnnl::cpu_isa{0}
                              : allows(feature::kAmx)        ? dnnl::cpu_isa::avx512_core_amx
                              : allows(feature::kAvx512Bf16) ? dnnl::cpu_isa::avx512_core_bf16
                              : allows(feature::kAvx512Vnni) ? dnnl::cpu_isa::avx512_core_vnni
                              : allows(feature::kAvx512)     ? dnnl::cpu_isa::avx512_core
                              : allows(feature::kAvx2)       ? dnnl::cpu_isa::avx2
                                                             : dnnl::cpu_isa::sse41;
  return dnnl::set_max_cpu_isa(limit) == dnnl::status::success;
#else
  return true;
#endif
}

std::string OneDnnVersion() {
  const dnnl::version_t& version = *dnnl::version();
  return absl::StrCat(version.major, ".", version.minor, ".", version.patch);
}

}  // namespace strop
