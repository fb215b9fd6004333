#pragma once

#include <string>

#include "runtime/diagnosis/profiler.h"

namespace strop::cli {

// One web page that needs nothing else. If a graph cannot be laid out, the page and a note say so.
std::string ReportPage(const std::string& title, const ProfiledModel& source,
                       const Diagnosis& diagnosis);

}  // namespace strop::cli
