#include "runtime/api/boundary.h"
#include "runtime/api/option_handles.h"

using strop::api::Guarded;

strop_status strop_frame_options_create(strop_frame_options** options) {
  return strop::api::Create(options, {}, [] { return new strop_frame_options; });
}

void strop_frame_options_free(strop_frame_options* options) { delete options; }

strop_status strop_frame_options_set_fit(strop_frame_options* options, strop_fit fit) {
  return Guarded({{options, "options handle"}}, [&] {
    if (fit != STROP_FIT_STRETCH && fit != STROP_FIT_CROP && fit != STROP_FIT_LETTERBOX) {
      return strop::Invalid(fit, " is not a strop_fit");
    }
    options->settings.fit = fit;
    return absl::OkStatus();
  });
}

strop_status strop_frame_options_set_bgr(strop_frame_options* options, bool bgr) {
  return Guarded({{options, "options handle"}}, [&] {
    options->settings.bgr = bgr;
    return absl::OkStatus();
  });
}

strop_status strop_frame_options_set_normalization(strop_frame_options* options, const float* mean,
                                                   const float* deviation, size_t count) {
  return Guarded({{options, "options handle"}}, [&] {
    if (count > 0 && (mean == nullptr || deviation == nullptr)) {
      return strop::Invalid("the mean or the deviation is null");
    }
    const absl::Span<const float> means(mean, count);
    const absl::Span<const float> deviations(deviation, count);
    if (count > 0) STROP_RETURN_IF_ERROR(strop::api::CheckPixelRule(means, deviations));
    options->settings.rule = strop::api::PairUp(means, deviations);
    return absl::OkStatus();
  });
}
