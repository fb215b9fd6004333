#include "tests/diagnosis/profiled_models.h"

#include "schema/formats/strop/writer/writer.h"
#include "schema/graph/copier.h"
#include "schema/os/file.h"
#include "tests/support/scratch_folder.h"

namespace strop {

ProfiledModel ProfiledModelFor(TestGraph& graph, const Settings& settings, const Pass* extra_pass) {
  ModelDefinition definition;
  definition.signatures.push_back({"main", Must(CopyGraph(graph.graph()))});
  const ScratchFolder folder;
  const std::string path = folder / "model.strop";
  EXPECT_TRUE(Succeeds(WriteStrop(definition, path)));

  ProfiledModel profiled{.settings = settings};
  profiled.record.options.optimizer.extra_pass = extra_pass;
  LoadedModel loaded = Must(LoadBytes(Must(MapFile(path)), profiled.LoadOptionsFor(settings)));
  profiled.record = loaded.record;
  profiled.model = std::make_shared<CompiledModel>(std::move(loaded.definition), settings.lowering,
                                                   settings.precision);
  for (const Tensor& sample : graph.samples()) profiled.inputs.push_back(TensorRef::To(sample));
  return profiled;
}

}  // namespace strop
