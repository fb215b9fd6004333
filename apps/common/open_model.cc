#include "apps/common/open_model.h"

#include "absl/strings/str_join.h"

#include "schema/os/environment.h"
#include "schema/os/folder.h"
#include "schema/os/path.h"

namespace strop::cli {

std::string DefaultTuningCache() {
  if (const std::optional<std::string> path = Variable("STROP_TUNING_CACHE")) return *path;
  const std::string folder = UserCacheFolder();
  return folder.empty() ? "" : JoinPath(JoinPath(folder, "strop"), "tuning.txt");
}

Model OpenModelUntuned(ModelArguments arguments) {
  arguments.tuning_cache = "";
  return OpenModel(arguments);
}

Options OptionsOf(const ModelArguments& arguments) {
  Options options;
  options.SetThreads(arguments.threads)
      .SetBackend(arguments.backend)
      .SetPrecision(arguments.precision)
      .SetMemoryLimit(static_cast<uint64_t>(arguments.memory_limit_mb) << 20)
      .SetTimeLimit(arguments.time_limit_seconds)
      .SetOptimize(!arguments.no_optimize);
  if (arguments.map_file) options.SetCopyFile(false);
  if (arguments.verify_weights) options.SetVerifyWeights(true);
  const std::string cache = arguments.tuning_cache.value_or(DefaultTuningCache());
  if (arguments.tuning_cache || InfoOf(cache).kind != PathInfo::kAbsent) {
    options.SetTuningCache(cache);
  }
  for (const std::string& pass : arguments.disabled_passes) options.DisablePass(pass);
  for (const auto& [input, dims] : arguments.shapes) {
    Concerning("--shape", [&] { options.PinShape(input, {dims.begin(), dims.end()}); });
  }
  OrThrow(tools::SetLayout(*options.get(), arguments.layout));
  return options;
}

Model OpenModel(const ModelArguments& arguments, Purpose purpose) {
  if (!arguments.max_isa.empty()) LimitInstructionSet(arguments.max_isa);
  Options options = OptionsOf(arguments);
  if (purpose == Purpose::kStudy) tools::KeepFile(*options.get());
  if (arguments.dump_folder.empty()) return Model(arguments.path, options);

  OrThrow(CreateFolder(arguments.dump_folder));
  tools::GraphDumper dumper(arguments.dump_folder, *options.get());
  Model model(arguments.path, options);
  OrThrow(dumper.Finish(*model.get()));
  return model;
}

Session OpenSession(const Model& model, const ModelArguments& arguments) {
  Session session(model);
  if (arguments.signature.empty()) return session;
  std::vector<std::string> names;
  for (size_t i = 0; i < model.signature_count(); ++i) {
    if (model.signature(i).name() == arguments.signature) {
      session.SelectSignature(i);
      return session;
    }
    names.push_back(Quoted(model.signature(i).name()));
  }
  Refuse(Printable(arguments.path), ": there is no signature ", Quoted(arguments.signature),
         "; the model has ", absl::StrJoin(names, ", "));
}

}  // namespace strop::cli
