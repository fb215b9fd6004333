#include "apps/cli/inputs/samples.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "apps/cli/files/picture.h"
#include "apps/cli/files/sound.h"
#include "apps/common/files/npy.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "schema/formats/common/file_kind.h"
#include "schema/os/file.h"
#include "schema/os/folder.h"
#include "schema/os/path.h"

namespace strop::cli {
namespace {

std::vector<std::string> ListInputFiles(const std::string& folder) {
  std::vector<std::string> files;
  // Files of other kinds, each with what it seems to be.
  std::map<std::string, std::string> skipped;
  for (const std::string& name : OrThrow(ListFiles(folder, DotFiles::kSkip))) {
    const std::string path = JoinPath(folder, name);
    if (InfoOf(path).kind != PathInfo::kRegular) continue;
    const Bytes file = OrThrow(MapFile(path));
    if (IsNpy(file.view()) || IsPicture(file.view()) || IsSound(file.view())) {
      files.push_back(path);
    } else {
      skipped[name] = WhatFileSeemsToBe(file.view());
    }
  }
  std::string others;
  if (!skipped.empty()) {
    const auto& [name, kind] = *skipped.begin();
    others = absl::StrCat("skipped ", Counted(std::ssize(skipped), "file"),
                          " other than arrays, pictures and sound, such as ", Quoted(name), kind);
    Note(absl::StrCat(Printable(folder), ": ", others));
  }
  if (files.empty()) {
    Refuse(Printable(folder), ": it holds no .npy, PNG, JPEG, BMP or WAV file",
           others.empty() ? "" : "; ", others);
  }
  return files;
}

absl::string_view StemOf(absl::string_view path) {
  const absl::string_view name = FileNameOf(path);
  return name.substr(0, name.rfind('.'));
}

std::vector<std::string> InOrderOfInputs(const std::vector<std::string>& files,
                                         absl::Span<const tools::PortFacts> ports) {
  if (files.size() != ports.size()) {
    Refuse(Printable(FolderOf(files.front())), ": the model takes ", ports.size(),
           " inputs, so each sample must be a folder of as many files, and this one has ",
           files.size());
  }
  std::vector<std::string> by_name;
  for (const tools::PortFacts& port : ports) {
    const auto file =
        std::ranges::find_if(files, [&](const std::string& f) { return StemOf(f) == port.name; });
    if (file == files.end()) return files;
    by_name.push_back(*file);
  }
  return by_name;
}

// The library refuses such a sample too, but cannot name its file.
void RefuseUndefinedNumbers(const Tensor& tensor, const std::string& path) {
  if (tensor.type() != DataType::kF32) return;
  const absl::Span<const float> numbers(tensor.data<float>(), tensor.count());
  if (std::ranges::any_of(numbers, [](float x) { return std::isnan(x); })) {
    Refuse(Printable(path), ": a calibration sample must not hold NaN");
  }
}

}  // namespace

SampleFolder::SampleFolder(const std::string& path, const Session& session,
                           const Arguments& arguments)
    : arguments_(arguments) {
  const std::vector<tools::PortFacts> ports = InputsOf(session);
  const std::vector<std::string> all = ListInputFiles(path);
  std::map<std::vector<absl::string_view>, std::vector<std::string>> groups;
  for (const std::string& file : all) {
    std::vector<absl::string_view> sample = PartsOf(file);
    if (ports.size() != 1) sample.pop_back();
    groups[sample].push_back(file);
  }
  for (const auto& [name, files] : groups) samples_.push_back(InOrderOfInputs(files, ports));
}

void SampleFolder::FeedSample(size_t sample, Session& session) {
  // Later samples would only repeat the first one's notes.
  std::optional<MutedNotes> muted;
  if (latest_) muted.emplace();
  Arguments arguments = arguments_;
  const std::vector<std::string>& files = samples_[sample];
  arguments.inputs.files = files;
  Inputs& inputs = latest_.emplace(session, arguments, Inputs::Missing::kRefuse);
  inputs.FeedTo(session);
  for (size_t i = 0; i < files.size(); ++i) {
    if (const std::optional<Tensor>& data = inputs.bound(i))
      RefuseUndefinedNumbers(*data, files[i]);
  }
}

}  // namespace strop::cli
