#pragma once

#include <functional>
#include <string>
#include <utility>

#include "schema/support/status.h"

namespace strop {

// Tells an app how far tuning or conversion has got, and remembers if the app cancelled.
class ProgressReporter {
 public:
  // As strop_progress_callback: false cancels.
  using Callback = std::function<bool(const std::string& stage, size_t done, size_t total,
                                      const std::string& detail)>;

  explicit ProgressReporter(Callback callback) : callback_(std::move(callback)) {}

  // Returns status(). After a cancellation the callback is not called again.
  absl::Status Report(const std::string& stage, size_t done, size_t total,
                      const std::string& detail = "") {
    if (status_.ok() && !callback_(stage, done, total, detail)) {
      status_ = absl::CancelledError("the progress callback cancelled the work");
    }
    return status_;
  }
  const absl::Status& status() const { return status_; }

 private:
  Callback callback_;
  absl::Status status_;
};

}  // namespace strop
