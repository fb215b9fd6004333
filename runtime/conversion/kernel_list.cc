#include "runtime/conversion/kernel_list.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "kernels/families.h"
#include "runtime/conversion/needed_families.h"
#include "runtime/loader/load.h"
#include "schema/formats/common/file_kind.h"
#include "schema/formats/common/labels.h"
#include "schema/ops/families.h"
#include "schema/os/file.h"
#include "schema/os/path.h"

namespace strop {
namespace {

bool IsFamily(absl::string_view name) {
  const auto is_named = [&](const auto& family) { return family.name == name; };
  return std::ranges::any_of(OpFamilies(), is_named) ||
         std::ranges::any_of(KernelFamilies(), is_named);
}

}  // namespace

absl::StatusOr<KernelListFile> KernelListFile::Read(const std::string& path) {
  KernelListFile list;
  list.path_ = path;
  const absl::StatusOr<Bytes> file = MapFile(path);
  if (absl::IsNotFound(file.status())) return list;
  STROP_RETURN_IF_ERROR(file.status());
  list.text_ =
      absl::StrReplaceAll(WithoutByteOrderMark(file->view()), {{"\r\n", "\n"}, {"\r", "\n"}});
  if (!IsText(list.text_) || !CheckNotFailedDownload(list.text_).ok()) {
    return Invalid(Printable(path), ": it is not a kernel list, which is UTF-8 text",
                   WhatFileSeemsToBe(list.text_));
  }
  for (const absl::string_view line : absl::StrSplit(list.text_, '\n')) {
    for (const absl::string_view name : absl::StrSplit(line.substr(0, line.find('#')),
                                                       absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
      constexpr size_t kShownBytes = 40;
      if (!IsFamily(name)) {
        return Invalid(Printable(path),
                       ": it is not a kernel list of this release, which has no family ",
                       Quoted(name.substr(0, kShownBytes)));
      }
      list.listed_.emplace(name);
    }
  }
  return list;
}

absl::Status KernelListFile::AddModel(const std::string& model_path, Precision precision) {
  STROP_ASSIGN_OR_RETURN(const LoadedModel model, LoadFile(model_path, {.optimize = false}));
  STROP_ASSIGN_OR_RETURN(const FamilyNeeds needs, NeededFamilies(model.definition, precision));
  std::string added;
  for (const auto& [family, members] : needs) {
    if (!listed_.insert(family).second) continue;
    absl::StrAppendFormat(&added, "%-28s # %s\n", family, absl::StrJoin(members, " "));
  }
  if (added.empty()) return absl::OkStatus();
  absl::StrAppend(&text_, text_.empty() ? "" : "\n", "# For ", Printable(FileNameOf(model_path)),
                  "\n", added);
  return WriteFileAtomically(path_, [&](ByteSink write) { return write(text_); });
}

}  // namespace strop
