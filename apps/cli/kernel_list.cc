#include "apps/cli/kernel_list.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "apps/cli/needed_families.h"
#include "apps/common/open_model.h"
#include "kernels/families.h"
#include "schema/formats/common/file_kind.h"
#include "schema/formats/common/labels.h"
#include "schema/ops/families.h"
#include "schema/os/file.h"

namespace strop::cli {
namespace {

bool IsFamily(absl::string_view name) {
  const auto is_named = [&](const auto& family) { return family.name == name; };
  return std::ranges::any_of(OpFamilies(), is_named) ||
         std::ranges::any_of(KernelFamilies(), is_named);
}

}  // namespace

KernelListFile::KernelListFile(const Arguments& arguments) : arguments_(arguments) {
  namespace fs = std::filesystem;
  const std::string& path = arguments.kernel_list;
  if (fs::weakly_canonical(fs::absolute(path)) ==
      fs::weakly_canonical(fs::absolute(arguments.output))) {
    Refuse(Printable(path), ": the kernel list and the output must be different files");
  }
  const absl::StatusOr<Bytes> file = MapFile(path);
  if (absl::IsNotFound(file.status())) return;
  text_ = absl::StrReplaceAll(WithoutByteOrderMark(OrThrow(file).view()),
                              {{"\r\n", "\n"}, {"\r", "\n"}});
  if (!IsText(text_) || !CheckNotFailedDownload(text_).ok()) {
    Refuse(Printable(path), ": it is not a kernel list, which is UTF-8 text",
           WhatFileSeemsToBe(text_));
  }
  for (const absl::string_view line : absl::StrSplit(text_, '\n')) {
    for (const absl::string_view name : absl::StrSplit(line.substr(0, line.find('#')),
                                                       absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
      constexpr size_t kShownBytes = 40;
      if (!IsFamily(name)) {
        Refuse(Printable(path), ": it is not a kernel list of this release, which has no family ",
               Quoted(name.substr(0, kShownBytes)));
      }
      listed_.emplace(name);
    }
  }
}

void KernelListFile::AddWrittenModel() {
  // Read back, since that is the model that will run.
  const LoadedModel model = OrThrow(LoadFile(arguments_.output, {.optimize = false}));
  const Precision precision = OptionsOf(arguments_.model).get()->precision;
  std::string added;
  for (const auto& [family, members] : OrThrow(NeededFamilies(model.definition, precision))) {
    if (!listed_.insert(family).second) continue;
    absl::StrAppendFormat(&added, "%-28s # %s\n", family, absl::StrJoin(members, " "));
  }
  if (added.empty()) return;
  absl::StrAppend(&text_, text_.empty() ? "" : "\n", "# For ",
                  Printable(std::filesystem::path(arguments_.output).filename().string()), "\n",
                  added);
  OrThrow(
      WriteFileAtomically(arguments_.kernel_list, [&](ByteSink write) { return write(text_); }));
}

}  // namespace strop::cli
