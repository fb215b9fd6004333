#include "kernels/onednn/onednn.h"

#include "kernels/onednn/primitive.h"

namespace strop {

void AddOneDnnKernels(KernelList& kernels) {
  if (HasIncompleteAvx2()) LimitOneDnnIsa(Isa::kBaseline);
  onednn::AddConvolutionKernels(kernels);
  onednn::AddMatrixKernels(kernels);
  onednn::AddPoolingKernels(kernels);
}

bool LimitOneDnnIsa([[maybe_unused]] Isa most) {
#if defined(__x86_64__)
  // oneDNN checks only for AVX2 before it uses the features that usually come with it.
  if (HasIncompleteAvx2()) {
    static const bool kIsLimited =
        dnnl::set_max_cpu_isa(dnnl::cpu_isa::sse41) == dnnl::status::success;
    return kIsLimited;
  }
  // In the order of Isa. oneDNN's least is SSE4.1, and 0 lifts the limit in every version.
  constexpr std::array kLimits = {dnnl::cpu_isa::sse41,
                                  dnnl::cpu_isa::avx2,
                                  dnnl::cpu_isa::avx512_core,
                                  dnnl::cpu_isa::avx512_core_vnni,
                                  dnnl::cpu_isa::avx512_core_bf16,
                                  dnnl::cpu_isa{0}};
  return dnnl::set_max_cpu_isa(kLimits[static_cast<int>(most)]) == dnnl::status::success;
#else
  return true;
#endif
}

std::string OneDnnVersion() {
  const dnnl::version_t& version = *dnnl::version();
  return absl::StrCat(version.major, ".", version.minor, ".", version.patch);
}

}  // namespace strop
