#pragma once

#include "runtime/diagnosis/profiled_model.h"
#include "strop/strop.h"

namespace strop::api {

// With 0 threads resolved.
Settings SettingsOf(const strop_options& options);

// The call that the session would make next. Fails if an input has no data.
absl::StatusOr<ProfiledModel> ProfiledModelOf(const strop_session& session);

}  // namespace strop::api
