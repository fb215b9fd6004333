#pragma once

#include <string>

#include "runtime/diagnosis/profiler.h"

namespace strop {

struct ReportPage {
  // One web page that needs nothing else.
  std::string html;
  // Why the page lacks a drawing of a graph; empty if it has both.
  std::string graph_problem;
};

// The graph before optimizing is taken from `source`.
absl::StatusOr<ReportPage> MakeReportPage(const std::string& title, const ProfiledModel& source,
                                          const Diagnosis& diagnosis);

}  // namespace strop
